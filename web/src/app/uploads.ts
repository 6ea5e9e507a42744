// Storing a person's files, which gives them addresses like any other view's.

import { send } from "../api/client";
import { quote } from "../api/selector";
import type { StoredProfile, UploadAnswer } from "../api/types";
import { isoTime } from "../graph/units";

/** Their ids must fit in an address. */
export const MOST_FILES = 200;

export interface Picked {
  file: File;
  isFolder?: boolean;
}

export interface Outcome {
  stored: UploadAnswer[];
  /** Each of these two starts with its file's name. */
  refusals: string[];
  warnings: string[];
}

async function store({ file, isFolder }: Picked, namespace: string, signal: AbortSignal) {
  if (isFolder) throw new Error("this is a folder: open it, and drop the files in it");
  // A request fails in the same way whether the file or the network is at fault.
  await file
    .slice(0, 1)
    .arrayBuffer()
    .catch(() => {
      throw new Error("the browser cannot read it: it was moved or changed, or is not yours");
    });
  const label = [`file=${file.name}`, namespace && `namespace=${namespace}`];
  const response = await send("profiles", { label }, { method: "POST", body: file, signal });
  return (await response.json()) as UploadAnswer;
}

/** One bad file does not hold back the others. With no `namespace`, the collector chooses. */
export async function storeFiles(files: Picked[], namespace: string, signal: AbortSignal) {
  if (files.length > MOST_FILES)
    throw new Error(`That is over ${MOST_FILES} files: store them with kubectl kiln upload.`);
  const outcome: Outcome = { stored: [], refusals: [], warnings: [] };
  for (const picked of files) {
    const named = (message: string) => `${picked.file.name}: ${message}`;
    try {
      const answer = await store(picked, namespace, signal);
      if (!outcome.stored.some(({ id }) => id === answer.id)) outcome.stored.push(answer);
      outcome.warnings.push(...answer.warnings.map(named));
    } catch (error) {
      outcome.refusals.push(named((error as Error).message));
    }
    signal.throwIfAborted();
  }
  return outcome;
}

type Stored = Omit<StoredProfile, "total">;

/** Just these profiles, whole. Those of `names` that they agree on say what they are. */
export function selectionOf(profiles: Stored[], names = ["file"]) {
  const shared = names.flatMap((name) => {
    const value = profiles[0].labels[name];
    const agreed = value && profiles.every(({ labels }) => labels[name] === value);
    return agreed ? [`${name}=${quote(value)}`] : [];
  });
  const ids = `id="${profiles.map(({ id }) => id).join("|")}"`;
  return {
    query: `{${[...shared, ids].join(", ")}}`,
    from: isoTime(Math.min(...profiles.map(({ from }) => Date.parse(from)))),
    to: isoTime(Math.max(...profiles.map(({ to }) => Date.parse(to))) + 1000),
  };
}
