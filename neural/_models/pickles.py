"""Rewriting a checkpoint's pickle into the few instructions that ``torch.load(weights_only=True)`` reads.

That reader alone decides what is built. It knows only protocol 2, and refuses the paths, NumPy numbers and
options that training scripts save beside the weights. None of those is needed, so each becomes a stand-in.
"""

import io
import pickle
import pickletools
import re
import struct

_PLAIN_DATA = re.compile(
    r"pathlib(\._local)?\.(Pure)?(Posix|Windows)?Path"
    r"|numpy\.(dtype|ndarray|_?core\.(multiarray\.(scalar|_reconstruct)|numeric\._frombuffer))"
    r"|argparse\.Namespace|types\.SimpleNamespace|torch\.torch_version\.TorchVersion"
    r"|datetime\.(date|datetime|time|timedelta|timezone)|(builtins|__builtin__)\.(x?range|slice|frozenset)"
)

_REPLACEMENTS = {
    "PROTO": pickle.PROTO + b"\x02",
    "EMPTY_SET": pickle.EMPTY_LIST,
    "ADDITEMS": pickle.APPENDS,
    "FROZENSET": pickle.TUPLE,
}
_BYTES = ("SHORT_BINBYTES", "BINBYTES", "BINBYTES8", "BYTEARRAY8")


class StandIn:
    """Takes the place of plain data, and keeps nothing of it."""

    def __init__(self, *arguments: object) -> None:
        pass

    def __setstate__(self, state: object) -> None:
        pass


def simplified(content: bytes, pickles: int = 1) -> bytes:
    """The content with the pickles at its start rewritten. Raises ValueError if one is damaged."""
    stream = io.BytesIO(content)
    return b"".join([*(_rewritten(content, stream) for _ in range(pickles)), stream.read()])


def _rewritten(content: bytes, stream: io.BytesIO) -> bytes:
    # Protocol 4 pushes the module and the name of a class as strings, which it may recall from the memo.
    # So short strings wait here as text, and are written out again each time that they are recalled.
    written: list[bytes | str] = []
    memo: list[str | None] = []
    for instruction, argument, start in pickletools.genops(stream):
        last = written[-1] if written and isinstance(written[-1], str) else None
        match instruction.name, argument:
            case "SHORT_BINUNICODE", str(text):
                written.append(text)
            case "MEMOIZE", _:
                if last is None:
                    written.append(pickle.LONG_BINPUT + struct.pack("<I", len(memo)))
                memo.append(last)
            case "BINGET" | "LONG_BINGET", int(at) if at < len(memo) and (known := memo[at]) is not None:
                written.append(known)
            case "STACK_GLOBAL", _:
                module, name = written[-2:]
                written[-2:] = [_global(str(module), str(name))]
            case "GLOBAL", str(names):
                written.append(_global(*names.split(" ", 1)))
            case "FRAME", _:
                pass
            case kind, _ if kind in _BYTES:
                written.append(pickle.NONE)
            case kind, _:
                written.append(_REPLACEMENTS.get(kind, content[start : stream.tell()]))
    return b"".join(part if isinstance(part, bytes) else _text(part) for part in written)


def _global(module: str, name: str) -> bytes:
    if _PLAIN_DATA.fullmatch(f"{module}.{name}"):
        module, name = StandIn.__module__, StandIn.__name__
    return pickle.GLOBAL + f"{module}\n{name}\n".encode()


def _text(text: str) -> bytes:
    encoded = text.encode(errors="surrogatepass")
    return pickle.BINUNICODE + struct.pack("<I", len(encoded)) + encoded
