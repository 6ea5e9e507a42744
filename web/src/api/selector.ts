// Editing a selector's text. The collector is what parses it.

import type { Group } from "./types";

const MATCHER = /(\w+)\s*(=~|!~|!=|<=|>=|[=<>])\s*("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`)/g;

export function quote(value: string): string {
  return `"${value.replace(/[\\"|]/g, "\\$&").replace(/\n/g, "\\n")}"`;
}

/** The selector's whole matchers, other than those on `name`. */
export function withoutLabel(selector: string, name: string): string[] {
  return [...selector.matchAll(MATCHER)].filter((m) => m[1] !== name).map((m) => m[0]);
}

/** The selector narrowed to one value of a label. */
export function withLabel(selector: string, name: string, value: string): string {
  return `{${[...withoutLabel(selector, name), `${name}=${quote(value)}`].join(", ")}}`;
}

/** The selector narrowed to one row of a ranking, or line of a timeline. */
export function withGroup(selector: string, name: string, { value, namespace }: Group): string {
  const within = namespace === undefined ? selector : withLabel(selector, "namespace", namespace);
  return withLabel(within, name, value);
}

/** What is being typed at the caret: a label's name, or a value of `label`. */
export interface Slot {
  label?: string;
  prefix: string;
  /** The whole matchers round it, as a selector. */
  context: string;
  /** The text with `choice` in the slot, and where the caret then goes. */
  fill: (choice: string) => { text: string; caret: number };
}

export function slotAt(text: string, caret: number): Slot | undefined {
  const before = text.slice(0, caret);
  const whole = [...before.matchAll(MATCHER)].at(-1);
  const typed = before.slice(whole ? whole.index + whole[0].length : 0);
  const parts = /^[\s{,]*(\w*)(?:\s*(=~|!~|!=|=)\s*("?)([^"]*))?$/.exec(typed);
  if (!parts || (whole && !typed.includes(","))) return undefined;

  const [, name, operator, opening, value] = parts;
  const rest = text.slice(caret).replace(opening ? /^[^",}]*"?/ : /^\w*/, "");
  const start = caret - (operator ? opening.length + value.length : name.length);
  const head = before.slice(0, start).replace(/^\s*\{?/, "{");
  const tail = /\}\s*$/.test(rest) ? rest : `${rest}}`;
  return {
    label: operator ? name : undefined,
    prefix: operator ? value : name,
    context: `{${withoutLabel(before.slice(0, caret - typed.length) + rest, name).join(", ")}}`,
    fill(choice) {
      const literal = operator?.endsWith("~")
        ? choice.replace(/[\\.+*?()[\]{}^$]/g, "\\$&")
        : choice;
      const filled = head + (operator ? quote(literal) : `${choice}="`);
      return { text: filled + (operator ? "" : '"') + tail, caret: filled.length };
    },
  };
}
