// The colours of frames. A comparison uses blue and orange, which colour-blind readers tell apart.

import type { Frame } from "../api/types";

export type ColorMode = "package" | "kind";

export const KIND_HUES: Record<string, number> = {
  native: 20,
  inlined: 56,
  kernel: 205,
  python: 160,
  jvm: 100,
  jit: 275,
  javascript: 78,
  ruby: 345,
  php: 240,
  dotnet: 310,
};

const KINDS_BY_FILE = ["python", "javascript", "ruby", "php"];

const PACKAGE_HUES = [6, 16, 26, 36, 46, 64, 96, 150, 262, 338];

function hash(text: string): number {
  let value = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) value = Math.imul(value ^ text.charCodeAt(i), 0x01000193);
  return value >>> 8;
}

/** A Go or Java package, a C++ or Rust namespace, a source file, or a C name's prefix. */
export function packageOf({ name, file, kind }: Frame): string {
  if (KINDS_BY_FILE.includes(kind ?? "")) return file ?? "";
  const found =
    /^[^\s(<[]*\/[^./]+(?=\.)/.exec(name) ??
    /^[a-z][\w.]*?(?=\.[A-Z])/.exec(name) ??
    /\w+(?=::)/.exec(name) ??
    /^\w+(?=\.)/.exec(name);
  return found?.[0] ?? file ?? /^_*[a-zA-Z][a-z0-9]*/.exec(name)?.[0] ?? name;
}

export function hueColor(hue: number, dark: boolean, shade = 2): string {
  // Greens and purples look louder than oranges of the same saturation.
  const strength = hue < 60 || hue === KIND_HUES.kernel ? 1 : 0.55;
  return dark
    ? `hsl(${hue} ${50 * strength}% ${31 + shade * 1.6}%)`
    : `hsl(${hue} ${80 * strength}% ${73 + shade * 1.8}%)`;
}

export function neutralColor(dark: boolean): string {
  return dark ? "#3d3a37" : "#dcd8d3";
}

export function dimmedColor(dark: boolean): string {
  return dark ? "#2a2826" : "#f0eeeb";
}

export function frameColor(frame: Frame, mode: ColorMode, dark: boolean): string {
  if (frame.name.startsWith("[")) return neutralColor(dark);
  const byKind = mode === "kind" || frame.kind === "kernel";
  const hue = byKind
    ? KIND_HUES[frame.kind]
    : PACKAGE_HUES[hash(packageOf(frame)) % PACKAGE_HUES.length];
  return hueColor(hue ?? KIND_HUES.native, dark, hash(frame.name) % 5);
}

/** `change` runs from -1, gone, through 0 to 1, new. */
export function changeColor(change: number, dark: boolean): string {
  const strength = Math.round(Math.sqrt(Math.min(Math.abs(change), 1)) * 20) / 20;
  if (Math.abs(change) < 0.02) return neutralColor(dark);
  const hue = change > 0 ? 27 : 208;
  return dark
    ? `hsl(${hue} ${15 + strength * 70}% ${24 + strength * 14}%)`
    : `hsl(${hue} ${35 + strength * 60}% ${87 - strength * 24}%)`;
}
