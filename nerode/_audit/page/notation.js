// The reader of automata/_shared/notation.py, step for step. It gives the function from a text to its columns.
function wordReader({ symbols, numbers, maxLength }) {
  // What Python takes for white space.
  const SPACE = "\\t-\\r\\x1c- \\x85\\xa0\\u1680\\u2000-\\u200a\\u2028\\u2029\\u202f\\u205f\\u3000";
  const SPACES = new RegExp(`[${SPACE}]+`);
  const STRETCH = new RegExp(`(?<![^${SPACE}])[^${SPACE}]+`, "y");
  const TOKEN = new RegExp(
    `[${SPACE}]+|\\^(?<power>[0-9]+)|(?<open>\\()|(?<close>\\))(?=\\^)` +
      `|(?<quoted>'(?:[^'\\\\]|\\\\.)*'|"(?:[^"\\\\]|\\\\.)*")|(?<bare>[^${SPACE}()'"^]+)`,
    "ys",
  );
  const ESCAPE = /\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4}|.)/gs;
  const CONTROLS = { n: "\n", r: "\r", t: "\t" };
  const POWER = "A power follows a symbol or a group, and is a whole number, as in 1^39.";
  const GROUP = "A group ends with a power, as in (01)^9. Write a bracket that is a symbol in quotes.";
  const QUOTE = "A quote is never closed.";
  const STRAY = { "^": POWER, "(": GROUP, ")": GROUP, "'": QUOTE, '"': QUOTE };

  // Where 1 and "1" are both symbols, plain or quoted text is the string, and other text the number.
  const isNumber = new Set(numbers);
  const pairs = symbols.map((text, column) => [text, column]);
  const numberPairs = pairs.filter(([, column]) => isNumber.has(column));
  const columns = new Map([...numberPairs, ...pairs.filter(([, column]) => !isNumber.has(column))]);
  const names = new Map([...pairs, ...numberPairs]);
  const characters = symbols.every((text) => [...text].length === 1);

  function lookUp(text, table) {
    return (characters ? [...text] : [text]).map((name) => {
      if (!table.has(name)) throw new Error(`“${name.slice(0, 60)}” is not in the alphabet.`);
      return table.get(name);
    });
  }

  function readPlainly(text) {
    const tokens = text.split(SPACES).filter(Boolean);
    const readings = characters || !tokens.length ? [[...text]] : [tokens, [...text]];
    return readings.find((parts) => parts.every((part) => columns.has(part)))?.map((part) => columns.get(part));
  }

  function symbolsIn(stretch) {
    if (names.has(stretch) || (characters && [...stretch].every((sign) => names.has(sign)))) return stretch;
    const head = /^(.+)\^[0-9]+$/s.exec(stretch)?.[1];
    return names.has(head) ? head : undefined;
  }

  function unescaped(_, code) {
    return code.length > 1 ? String.fromCodePoint(parseInt(code.slice(1), 16)) : (CONTROLS[code] ?? code);
  }

  function* tokens(text) {
    for (let at = 0; at < text.length; ) {
      STRETCH.lastIndex = TOKEN.lastIndex = at;
      const stretch = STRETCH.exec(text);
      const head = stretch && symbolsIn(stretch[0]);
      if (head) {
        yield { read: lookUp(head, names), size: 1 };
        at += head.length;
        continue;
      }
      const token = TOKEN.exec(text);
      if (!token) throw new Error(STRAY[text[at]]);
      const { power, open, close, quoted, bare } = token.groups;
      if (quoted) {
        const read = lookUp(quoted.slice(1, -1).replace(ESCAPE, unescaped), columns);
        yield { read, size: read.length };
      } else if (bare === "ε" && !columns.has("ε")) {
        yield { read: [], size: 0 };
      } else if (bare) {
        yield { read: lookUp(bare, names), size: 1 };
      } else if (power || open || close) {
        yield { open, close, size: Math.min(Number(power), maxLength + 1) };
      }
      at += token[0].length;
    }
  }

  return (text) => {
    const plain = readPlainly(text);
    if (plain) return plain;
    const word = [];
    const groups = [];
    let base = null;
    for (const { read, open, close, size } of tokens(text)) {
      if (read) {
        for (const column of read) word.push(column);
        base = word.length - size;
      } else if (open) {
        groups.push(word.length);
        base = null;
      } else if (close) {
        if (!groups.length || groups.at(-1) === word.length) throw new Error(GROUP);
        base = groups.pop();
      } else {
        if (base === null) throw new Error(POWER);
        const period = word.length - base;
        const end = base + period * size;
        if (end > maxLength) throw new Error("That word is too long.");
        while (word.length < end) word.push(word[word.length - period]);
        word.length = end;
        base = null;
      }
    }
    if (groups.length) throw new Error(GROUP);
    return word;
  };
}
