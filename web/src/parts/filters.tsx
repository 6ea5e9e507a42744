// Stack filters, as chips.

import { go, type Route } from "../app/route";
import { exactName } from "../graph/pattern";
import { Form, Menu, type Options } from "./controls";

export const FILTER_NAMES: Options = [
  ["show", "Show stacks"],
  ["hide", "Hide stacks"],
  ["show_from", "Show from frame"],
  ["hide_frames", "Hide frames"],
  ["highlight", "Highlight"],
];

export function addFilter(route: Route, name: string, pattern: string): void {
  const zoom = name === "highlight" ? route.get("zoom") : "";
  go(route.with({ [name]: [...new Set([...route.all(name), pattern])], zoom }));
}

export function Chip({
  name,
  value,
  partial,
  onRemove,
}: {
  name: string;
  value: string;
  /** The value is part of a name. */
  partial?: boolean;
  onRemove: () => void;
}) {
  return (
    <span class="chip">
      <span class="faint">{partial ? `${name} matching` : name}</span>
      <code title={value}>{value}</code>
      <button type="button" aria-label={`Remove ${name} ${value}`} onClick={onRemove}>
        ×
      </button>
    </span>
  );
}

export function FilterMenu({ route }: { route: Route }) {
  return (
    <Menu label="Filter">
      <Form
        class="fields"
        onSubmit={(fields) =>
          addFilter(route, String(fields.get("name")), String(fields.get("pattern")))
        }
      >
        <select name="name" aria-label="Kind of filter">
          {FILTER_NAMES.map(([name, label]) => (
            <option key={name} value={name}>
              {label}
            </option>
          ))}
        </select>
        <input
          name="pattern"
          aria-label="Pattern"
          placeholder="Part of a name or file, or ^name$"
          required
          spellcheck={false}
        />
        <button type="submit" class="primary">
          Add
        </button>
      </Form>
    </Menu>
  );
}

export function FilterChips({ route }: { route: Route }) {
  const remove = (name: string, pattern: string) =>
    go(route.with({ [name]: route.all(name).filter((other) => other !== pattern) }));
  const [most, heaviest] = [route.get("max_profiles"), route.get("heaviest")];
  return (
    <div class="chips">
      {FILTER_NAMES.flatMap(([name, label]) =>
        route
          .all(name)
          .map((pattern) => (
            <Chip
              key={name + pattern}
              name={label}
              value={exactName(pattern) ?? pattern}
              partial={exactName(pattern) === undefined}
              onRemove={() => remove(name, pattern)}
            />
          )),
      )}
      {most && (
        <Chip
          name="Sample of"
          value={`${most} profiles`}
          onRemove={() => remove("max_profiles", most)}
        />
      )}
      {heaviest && (
        <Chip
          name="Heaviest"
          value={`${heaviest}%`}
          onRemove={() => remove("heaviest", heaviest)}
        />
      )}
    </div>
  );
}
