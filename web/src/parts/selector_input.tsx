// A selector's text box, which completes label names and values.

import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Params } from "../api/client";
import { slotAt } from "../api/selector";
import type { LabelsAnswer } from "../api/types";
import { useRequest } from "../app/request";
import { Form } from "./controls";

const MOST_SUGGESTIONS = 50;

interface Props {
  label: string;
  value: string;
  range: Params;
  onSubmit: (selector: string) => void;
}

export function SelectorInput({ label, value, range, onSubmit }: Props) {
  const input = useRef<HTMLInputElement>(null);
  const listId = useId();
  const [text, setText] = useState(value);
  /** Undefined while the list is closed. */
  const [caret, setCaret] = useState<number>();
  const [active, setActive] = useState(-1);
  const [filledTo, setFilledTo] = useState<{ caret: number }>();
  // A later effect would undo what has been typed meanwhile.
  useLayoutEffect(() => setText(value), [value]);
  useLayoutEffect(() => {
    if (filledTo) input.current?.setSelectionRange(filledTo.caret, filledTo.caret);
  }, [filledTo]);

  const slot = caret === undefined ? undefined : slotAt(text, caret);
  const { data } = useRequest<LabelsAnswer>(
    "labels",
    slot && {
      ...range,
      query: slot.context,
      name: slot.label,
      prefix: slot.prefix,
      limit: MOST_SUGGESTIONS,
    },
  );
  const offered = (slot?.label ? data?.values : data?.names) ?? [];
  const choices = slot ? offered.filter((choice) => choice.startsWith(slot.prefix)) : [];

  function track(): void {
    setText(input.current?.value ?? "");
    setCaret(input.current?.selectionStart ?? undefined);
    setActive(-1);
  }

  function submit(selector: string): void {
    setCaret(undefined);
    onSubmit(selector.trim());
  }

  function choose(choice: string): void {
    if (!slot) return;
    const filled = slot.fill(choice);
    setText(filled.text);
    setFilledTo(filled);
    setCaret(filled.caret);
    setActive(-1);
    if (slot.label) submit(filled.text);
  }

  function press(event: KeyboardEvent): void {
    const step = event.key === "ArrowDown" ? 1 : event.key === "ArrowUp" ? -1 : 0;
    const takes =
      event.key === "Enter" ? active >= 0 : event.key === "Tab" && (active >= 0 || slot?.prefix);
    if (event.key === "Escape") setCaret(undefined);
    if (!choices.length || !(step || takes)) return;
    event.preventDefault();
    if (takes) choose(choices[Math.max(active, 0)]);
    else setActive((Math.max(active, -step) + step + choices.length) % choices.length);
  }

  return (
    <Form class="selector" onSubmit={() => submit(text)}>
      <input
        ref={input}
        role="combobox"
        aria-label={label}
        aria-controls={listId}
        aria-expanded={choices.length > 0}
        aria-activedescendant={active < 0 ? undefined : `${listId}-${active}`}
        placeholder='{service="web", node=~"spot-.*"}'
        spellcheck={false}
        autocomplete="off"
        value={text}
        onInput={track}
        onClick={track}
        onKeyDown={press}
        onBlur={() => setCaret(undefined)}
      />
      <div class="suggestions" id={listId} role="listbox" hidden={!choices.length}>
        {choices.map((choice, index) => (
          <div
            key={choice}
            id={`${listId}-${index}`}
            role="option"
            tabIndex={-1}
            aria-selected={index === active}
            ref={(option) => {
              if (index === active) option?.scrollIntoView({ block: "nearest" });
            }}
            onMouseDown={(event) => {
              event.preventDefault();
              choose(choice);
            }}
          >
            {choice}
          </div>
        ))}
      </div>
    </Form>
  );
}
