// Guesses from the code whether a run is going to ask for a line of text.

const DEFINITION = /^(?:async +)?(?:def|class) +(\w+).*(?:\n(?:[ \t)].*)?$)*/gm;

function callsAny(code: string, names: Set<string>): boolean {
  return [...code.matchAll(/(\w+)\s*\(/g)].some(([, name]) => names.has(name));
}

/** Whether `code` calls `name`, itself or through what it and the `earlier` cells define. */
export function leadsTo(name: string, code: string, earlier: string[]): boolean {
  const definitions = [...[...earlier, code].join("\n").matchAll(DEFINITION)];
  const names = new Set([name]);
  for (let known = 0; known < names.size; ) {
    known = names.size;
    for (const [body, defined] of definitions) {
      if (!callsAny(body, names)) continue;
      names.add(defined);
      for (const [, method] of body.matchAll(/def +(\w+)/g)) names.add(method);
    }
  }
  return callsAny(code.replace(DEFINITION, ""), names);
}
