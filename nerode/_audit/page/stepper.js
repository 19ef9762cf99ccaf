// Takes the machines and the recorded network through a word. Text enters the page through textContent alone.
(() => {
  const MAX_KEYS = 64;
  const TAPE_REACH = 60; // Symbols on each side of the current one.
  const INSET = 4; // Percent of the margin's chart.
  const byId = (id) => document.getElementById(id);
  const { alphabet, offered, machines, reference, network } = JSON.parse(byId("steps").textContent);
  const readWord = wordReader(alphabet);
  const recordedWords = network ? network.words.map(readWord) : [];
  const figures = [...document.querySelectorAll(".automaton")];
  const input = byId("word");
  const slider = byId("position");
  let word = [];
  let entries = new Map(); // From the length of a prefix to the network's entry for it, by rising length.
  let position = 0;

  function element(tag, text, className = "") {
    return Object.assign(document.createElement(tag), { textContent: text, className });
  }

  function shape(tag, attributes, ...children) {
    const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
    made.append(...children);
    return made;
  }

  // Points are percentages of a chart.
  function line(points) {
    const stretched = { viewBox: "0 0 100 100", preserveAspectRatio: "none" };
    return shape("svg", stretched, shape("polyline", { points: points.join(" ") }));
  }

  function dot([x, y], r, className) {
    return shape("circle", { cx: `${x}%`, cy: `${y}%`, r, class: className });
  }

  function entriesOfWord() {
    const shared = recordedWords.map((other) => {
      let length = 0;
      while (length < word.length && word[length] === other[length]) length++;
      return length;
    });
    const all = (network?.stops ?? []).map((stop, entry) => [stop, entry]);
    return new Map(all.filter(([stop, entry]) => stop <= shared[network.rows[entry]]).sort(([a], [b]) => a - b));
  }

  function isWrong(length) {
    const entry = entries.get(length);
    return entry !== undefined && network.inside[entry] === 1 && network.codes[entry] !== network.expected[entry];
  }

  const firstMistake = () => [...entries.keys()].find(isWrong);
  const signed = (margin) => (margin > 0 ? `+${margin}` : `${margin}`.replace("-", "−"));

  // Scrolls one box, and never the page.
  function reveal(mark, box) {
    const [inner, outer] = [mark.getBoundingClientRect(), box.getBoundingClientRect()];
    if (inner.left < outer.left || inner.right > outer.right) {
      box.scrollLeft += inner.left + inner.width / 2 - (outer.left + outer.width / 2);
    }
    if (inner.top < outer.top || inner.bottom > outer.bottom) {
      box.scrollTop += inner.top + inner.height / 2 - (outer.top + outer.height / 2);
    }
  }

  function card(name, answer, detail, className = "") {
    const made = element("div", "", className);
    made.append(element("small", name), element("b", answer), element("span", detail));
    return made;
  }

  function stepMachine(machine, number) {
    if (!machine.transitions) return card(machine.name, "too large to run here", "", "missing");
    let state = machine.start;
    for (let at = 0; at < position; at++) state = machine.transitions[state][word[at]];
    const node = [...figures[number].querySelectorAll(".node")].find((it) => parseInt(it.textContent) === state);
    const mark = node ?? figures[number].querySelector(`[data-state="${state}"]`);
    if (mark) {
      mark.classList.add("now");
      reveal(mark, mark.closest(".diagram, .scroll"));
    }
    return card(machine.name, machine.answers[machine.codes[state]], `state ${state}`);
  }

  function networkCard() {
    const entry = entries.get(position);
    if (entry === undefined) return card("Network", "not recorded", "for this prefix", "missing");
    const answer = network.answers[network.codes[entry]];
    const details = network.margins ? [`margin ${signed(network.margins[entry])}`] : [];
    if (!network.inside[entry]) return card("Network", answer, "not judged on this word", "missing");
    if (!isWrong(position)) return card("Network", answer, details.join());
    details.unshift(`the ${reference} ${network.answers[network.expected[entry]]}`);
    return card("Network", `${answer} ✗`, details.join(", "), "wrong");
  }

  function showTape() {
    const [first, last] = [Math.max(0, position - TAPE_REACH), Math.min(word.length, position + TAPE_REACH)];
    const cells = [];
    for (let length = first; length <= last; length++) {
      const cell = element("span", length ? alphabet.shown[word[length - 1]] : "ε");
      cell.classList.toggle("read", length < position);
      cell.classList.toggle("now", length === position);
      cell.classList.toggle("wrong", isWrong(length));
      cells.push(cell);
    }
    byId("tape").replaceChildren(...cells, element("span", last < word.length ? "…" : ""));
    reveal(cells[position - first], byId("tape"));
  }

  function showHiddenState() {
    if (!network?.points) return;
    const placed = [...entries].filter(([length, entry]) => length <= position && entry < network.points.length);
    const walked = placed.map(([, entry]) => network.points[entry]);
    const isPlaced = placed.at(-1)?.[0] === position;
    const here = isPlaced ? [dot(walked.at(-1), 7, isWrong(position) ? "here wrong" : "here")] : [];
    document.querySelector("#projection .walk").replaceChildren(line(walked), ...here);
  }

  function showMargins() {
    if (!network?.margins) return;
    const lengths = [...entries.keys()].filter((length) => network.inside[entries.get(length)]);
    const margins = lengths.map((length) => network.margins[entries.get(length)]);
    const [low, high] = [Math.min(0, ...margins), Math.max(0, ...margins)];
    const x = (length) => INSET + ((100 - 2 * INSET) * length) / (word.length || 1);
    const y = (margin) => 100 - INSET - ((100 - 2 * INSET) * (margin - low)) / (high - low || 1);
    const point = (length) => [x(length), y(network.margins[entries.get(length)])];
    const tick = (text, place) => shape("text", { class: "tick", ...place }, text);
    const levels = [0, low, high].filter((level, n) => !n || Math.abs(y(level) - y(0)) > 2 * INSET);
    byId("margins").replaceChildren(
      ...levels.flatMap((level) => [
        shape("line", { class: level ? "grid" : "rule", x2: "100%", y1: `${y(level)}%`, y2: `${y(level)}%` }),
        tick(signed(Number(level.toPrecision(2))), { x: -6, y: `${y(level)}%`, dy: 4, "text-anchor": "end" }),
      ]),
      ...[...new Set([0, Math.floor(word.length / 2), word.length])].map((length) =>
        tick(length.toLocaleString("en"), { x: `${x(length)}%`, y: "100%", dy: 15, "text-anchor": "middle" }),
      ),
      tick("symbols read", { x: "50%", y: "100%", dy: 33, "text-anchor": "middle" }),
      shape("line", { class: "cursor", x1: `${x(position)}%`, x2: `${x(position)}%`, y2: "100%" }),
      shape("g", { class: "c0" }, line(lengths.map(point))),
      shape("g", { class: "network" }, ...lengths.filter(isWrong).map((length) => dot(point(length), 3.5, ""))),
      shape("g", { class: "walk" }, ...(lengths.includes(position) ? [dot(point(position), 7, "here")] : [])),
    );
  }

  const moves = {
    rewind: () => 0,
    back: () => Math.max(position - 1, 0),
    forward: () => Math.min(position + 1, word.length),
    finish: () => word.length,
    mistake: () => firstMistake() ?? position,
  };

  function unlight() {
    for (const mark of document.querySelectorAll(".now")) mark.classList.remove("now");
  }

  function show(target) {
    slider.value = position = target;
    unlight();
    byId("progress").textContent = `${position.toLocaleString("en")} of ${word.length.toLocaleString("en")}`;
    byId("outcome").dataset.read = `${byId("progress").textContent} symbols of ${input.value.slice(0, 80)}`;
    byId("outcome").replaceChildren(...machines.map(stepMachine), networkCard());
    showTape();
    showHiddenState();
    showMargins();
    for (const [id, move] of Object.entries(moves)) byId(id).ariaDisabled = move() === position;
  }

  function read() {
    let complaint = "";
    try {
      word = readWord(input.value);
    } catch (error) {
      [word, complaint] = [[], error.message];
    }
    input.ariaInvalid = complaint !== "";
    byId("complaint").textContent = complaint;
    entries = entriesOfWord();
    slider.max = word.length;
    show(word.length);
    if (complaint) {
      unlight();
      for (const id of ["outcome", "tape", "progress"]) byId(id).replaceChildren();
    }
  }

  function addKey(row, label, change) {
    const key = element("button", label.length > 40 ? `${label.slice(0, 40)}…` : label);
    key.addEventListener("click", () => {
      input.value = change();
      read();
    });
    byId(row).append(key);
  }

  // The first way to add a symbol that reads as the word and that symbol. A digit could join a power.
  function extended(column) {
    const [shown, symbol] = [alphabet.shown[column], alphabet.symbols[column]];
    const texts = ["", " "].flatMap((joint) => [symbol, shown].map((text) => input.value + joint + text));
    const fits = (text) => {
      try {
        const longer = readWord(text);
        return longer.length === word.length + 1 && longer.at(-1) === column && !/[\r\n]/.test(text);
      } catch {
        return false;
      }
    };
    return [...(word.length || input.ariaInvalid === "true" ? [] : [shown]), ...texts].find(fits) ?? input.value;
  }

  for (const [id, move] of Object.entries(moves)) {
    byId(id).addEventListener("click", () => byId(id).ariaDisabled === "true" || show(move()));
  }
  for (const text of offered) addKey("offered", text, () => text);
  alphabet.shown.slice(0, MAX_KEYS).forEach((text, column) => addKey("keys", text, () => extended(column)));
  if (alphabet.shown.length > MAX_KEYS) byId("keys").append(` and ${alphabet.shown.length - MAX_KEYS} more to type`);
  slider.addEventListener("input", () => show(Number(slider.value)));
  input.addEventListener("input", read);
  input.value = offered[0] ?? "";
  byId("unscripted").hidden = true;
  for (const part of document.querySelectorAll(".scripted")) part.hidden = false;
  read();
})();
