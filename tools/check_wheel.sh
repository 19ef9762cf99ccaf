#!/usr/bin/env bash
# Installs Nerode in a new environment outside the checkout, and uses it there: first plain, then with the
# neural extra. The source is a freshly built wheel, or the argument, such as git+file://$PWD.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

source=${1:-}
source=${source/#git+file:\/\/\//git+file://localhost/}  # Older pips refuse "name @ URL" without a host.
if [ -z "$source" ]; then
  "$root/.venv/bin/python" -m build --outdir dist "$root" > build.log 2>&1 || { cat build.log; exit 1; }
  source="file://$(ls "$scratch"/dist/*.whl)"
fi
"$root/.venv/bin/python" -m venv env
install() { env/bin/python -m pip install --quiet --constraint "$root/constraints.txt" "$@"; }

install "nerode @ $source"
cat > plain.py <<'PYTHON'
import importlib.resources
import importlib.util

from automata.equivalence import ExactEquivalence
from automata.formats import read_dfa, write_dfa
from automata.languages import tomita
from automata.learning import lstar

assert importlib.util.find_spec("torch") is None
assert importlib.util.find_spec("benchmarks") is None
for package in ("automata", "bounds", "extract", "nerode", "neural"):
    assert (importlib.resources.files(package) / "py.typed").is_file(), package
write_dfa(lstar(tomita(3), ExactEquivalence(tomita(3))).dfa, "learned.dot")
assert read_dfa("learned.dot").minimize() == tomita(3).minimize()
PYTHON
env/bin/python plain.py
env/bin/nerode dfa compare learned.dot tomita3
if env/bin/nerode train tomita4 -o model.safetensors 2> advice.txt; then exit 1; fi
grep "neural extra" advice.txt

# automata-lib shares the package name. Here it comes second, and below ours does.
install automata-lib
env/bin/python plain.py
env/bin/python -c "from automata.fa.dfa import DFA"

install --force-reinstall --no-deps "nerode @ $source"
env/bin/python -c "from automata.fa.dfa import DFA; from automata.dfa import DFA"

install "nerode[neural] @ $source"
env/bin/nerode train tomita4 --cell o2rnn -o model.safetensors
env/bin/nerode extract model.safetensors -o extracted.dot
env/bin/nerode dfa compare extracted.dot tomita4
env/bin/nerode audit model.safetensors --spec tomita4 -o report.html
