// Small controls that every page uses.

import type { ComponentChildren } from "preact";
import { useEffect, useRef } from "preact/hooks";

export type Options = [value: string, label: string][];

export const SHAPES: Options = [
  ["", "Top down"],
  ["inverted", "Inverted"],
];
export const COLOR_MODES: Options = [
  ["", "Colour by package"],
  ["kind", "Colour by frame kind"],
];

interface ChoiceProps {
  label: string;
  value: string;
  options: Options;
  onChange: (value: string) => void;
}

export function Segments({ label, value, options, onChange }: ChoiceProps) {
  return (
    <fieldset class="segments" aria-label={label}>
      {options.map(([option, text]) => (
        <button
          type="button"
          key={option}
          aria-pressed={option === value}
          onClick={() => onChange(option)}
        >
          {text}
        </button>
      ))}
    </fieldset>
  );
}

export function Tabs({ label, value, options, onChange }: ChoiceProps) {
  return (
    <div class="tabs" role="tablist" aria-label={label}>
      {options.map(([option, text]) => (
        <button
          type="button"
          role="tab"
          key={option}
          aria-selected={option === value}
          onClick={() => onChange(option)}
        >
          {text}
        </button>
      ))}
    </div>
  );
}

/** A value that is not among the options, as from a link, is added to them. */
export function Select({ label, value, options, onChange }: ChoiceProps) {
  const all: Options = options.some(([option]) => option === value)
    ? options
    : [[value, value], ...options];
  return (
    <select
      aria-label={label}
      title={label}
      value={value}
      onChange={(event) => onChange(event.currentTarget.value)}
    >
      {all.map(([option, text]) => (
        <option key={option} value={option}>
          {text}
        </option>
      ))}
    </select>
  );
}

export function plainOptions(values: string[] | undefined): Options {
  return (values ?? []).map((value) => [value, value]);
}

interface MenuProps {
  label: ComponentChildren;
  onOpen?: () => void;
  children: ComponentChildren;
}

/** Closes on Escape, on a click outside it, and when a form in it is sent. */
export function Menu({ label, onOpen, children }: MenuProps) {
  const menu = useRef<HTMLDetailsElement>(null);
  const close = () => menu.current?.removeAttribute("open");
  useEffect(() => {
    const listening = new AbortController();
    const { signal } = listening;
    addEventListener(
      "pointerdown",
      (event) => menu.current?.contains(event.target as Node) || close(),
      { signal },
    );
    addEventListener("keydown", (event) => event.key === "Escape" && close(), { signal });
    return () => listening.abort();
  }, []);
  return (
    <details class="menu" ref={menu} onToggle={() => menu.current?.open && onOpen?.()}>
      <summary>{label}</summary>
      <div class="menu-body" onSubmit={close}>
        {children}
      </div>
    </details>
  );
}

interface FormProps {
  class?: string;
  /** `choice` is the value of the button that sent it. */
  onSubmit: (fields: FormData, choice: string) => void;
  children: ComponentChildren;
}

export function Form({ onSubmit, ...rest }: FormProps) {
  const submit = (event: SubmitEvent) => {
    event.preventDefault();
    const choice = (event.submitter as HTMLButtonElement | null)?.value ?? "";
    onSubmit(new FormData(event.currentTarget as HTMLFormElement), choice);
  };
  return <form {...rest} onSubmit={submit} />;
}

export function Search({ value, onChange }: { value: string; onChange: (text: string) => void }) {
  const input = useRef<HTMLInputElement>(null);
  useEffect(() => {
    const focusOnSlash = (event: KeyboardEvent) => {
      if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
      event.preventDefault();
      input.current?.select();
    };
    addEventListener("keydown", focusOnSlash);
    return () => removeEventListener("keydown", focusOnSlash);
  }, []);
  return (
    <input
      ref={input}
      type="search"
      class="search"
      aria-label="Search"
      placeholder="Search functions and files  ( / )"
      spellcheck={false}
      value={value}
      onInput={(event) => onChange(event.currentTarget.value)}
    />
  );
}
