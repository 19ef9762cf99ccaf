// Steps the page's DFAs through a typed word. Text enters the page through textContent alone.
"use strict";
(() => {
  const MAX_LENGTH = 1000000;
  const MAX_KEYS = 64;
  const WINDOW = 30;
  const byId = (id) => document.getElementById(id);
  const { symbols, word, machines } = JSON.parse(byId("machines").textContent);
  const columns = new Map(symbols.map((text, column) => [text, column]));
  const widths = [...new Set(symbols.map((text) => text.length))].sort((a, b) => b - a);
  const joint = widths[0] > 1 ? " " : "";
  const input = byId("word");
  const marks = [...document.querySelectorAll(".automaton")].map(marksOf);
  let letters = [];
  let position = 0;

  // The node of a diagram, or the row of a table, for each state.
  function marksOf(figure) {
    const found = [...figure.querySelectorAll(".node, [data-state]")];
    return new Map(found.map((mark) => [mark.dataset.state ?? mark.textContent.trim(), mark]));
  }

  function element(tag, text, className = "") {
    return Object.assign(document.createElement(tag), { textContent: text, className });
  }

  // The longest symbol wins, and spaces only separate: a symbol that holds one is written in quotes.
  function parse(text) {
    const read = [];
    for (let at = 0; at < text.length; ) {
      const rest = text.slice(at, at + Math.max(widths[0], 20));
      const symbol = widths.map((width) => rest.slice(0, width)).find((start) => columns.has(start));
      const power = /^\^(\d+)/.exec(rest);
      if (symbol !== undefined) {
        read.push(columns.get(symbol));
        at += symbol.length;
      } else if (power && read.length) {
        const last = read.pop();
        if (read.length + Number(power[1]) > MAX_LENGTH) throw new Error("That word is too long.");
        for (let n = Number(power[1]); n > 0; n--) read.push(last);
        at += power[0].length;
      } else if (/^\s/.test(rest)) {
        at += 1;
      } else {
        const shown = joint ? rest.split(/\s/)[0] : [...rest][0];
        throw new Error(`“${shown}” is not in the alphabet.`);
      }
    }
    return read;
  }

  function tape() {
    const first = Math.max(0, Math.min(position - WINDOW, letters.length - 2 * WINDOW));
    const cells = letters.slice(first, first + 2 * WINDOW).map((column, offset) => {
      const ahead = first + offset + 1 - position;
      return element("span", symbols[column], ahead > 0 ? "" : ahead < 0 ? "read" : "read last");
    });
    if (first > 0) cells.unshift(element("span", "…"));
    if (first + 2 * WINDOW < letters.length) cells.push(element("span", "…"));
    return letters.length ? cells : [element("span", "ε")];
  }

  function unlight() {
    for (const mark of document.querySelectorAll(".now")) mark.classList.remove("now");
  }

  function show(target, light = true) {
    position = Math.max(0, Math.min(target, letters.length));
    unlight();
    const answers = machines.map((machine, number) => {
      let state = machine.start;
      for (let at = 0; at < position; at++) state = machine.transitions[state][letters[at]];
      if (light) marks[number].get(String(state))?.classList.add("now");
      const answer = element("span", `${machine.name}: `);
      answer.append(element("b", `state ${state}, ${machine.accepting[state] ? "accepts" : "rejects"}`));
      return answer;
    });
    byId("tape").replaceChildren(...tape());
    byId("outcome").replaceChildren(element("span", `Read ${position} of ${letters.length}`), ...answers);
    for (const id of ["rewind", "back"]) byId(id).ariaDisabled = position === 0;
    for (const id of ["forward", "finish"]) byId(id).ariaDisabled = position === letters.length;
  }

  function read(light = true) {
    try {
      letters = parse(input.value);
      input.ariaInvalid = false;
      show(letters.length, light);
    } catch (error) {
      input.ariaInvalid = true;
      unlight();
      byId("tape").replaceChildren();
      byId("outcome").replaceChildren(element("b", error.message));
      for (const button of byId("controls").children) button.ariaDisabled = true;
    }
  }

  const moves = {
    rewind: () => 0,
    back: () => position - 1,
    forward: () => position + 1,
    finish: () => letters.length,
  };
  for (const [id, target] of Object.entries(moves)) {
    byId(id).addEventListener("click", () => input.ariaInvalid === "true" || show(target()));
  }
  for (const symbol of symbols.slice(0, MAX_KEYS)) {
    const key = element("button", symbol);
    key.addEventListener("click", () => {
      // A digit straight after a power would pass for part of it.
      input.value += (input.value && (joint || (/\^\d+$/.test(input.value) ? " " : ""))) + symbol;
      read();
    });
    byId("keys").append(key);
  }
  if (symbols.length > MAX_KEYS) byId("keys").append(` and ${symbols.length - MAX_KEYS} more to type`);
  input.addEventListener("input", () => read());
  input.value = word;
  byId("unscripted").hidden = true;
  byId("stepper").hidden = false;
  read(false);
})();
