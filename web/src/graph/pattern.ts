// What filters and searches look for: part of a name or a file, or "^NAME$" for one function.

import type { Frame } from "../api/types";

export function exactly(name: string): string {
  return `^${name}$`;
}

/** The name, if the pattern stands for one function. */
export function exactName(pattern: string): string | undefined {
  return /^\^(.*)\$$/s.exec(pattern)?.[1];
}

/** A search for part of a name ignores case. */
export function frameTest(pattern: string): (frame: Frame) => boolean {
  const [whole, part] = [exactName(pattern), pattern.toLowerCase()];
  return ({ name, label, file }) =>
    whole === undefined
      ? `${label ?? name}\n${file ?? ""}`.toLowerCase().includes(part)
      : whole === name || whole === label;
}
