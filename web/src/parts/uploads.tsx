// Taking files by a button or a drop, and telling how that went.

import { useLayoutEffect, useState } from "preact/hooks";
import { currentCaller } from "../api/caller";
import type { UploadAnswer } from "../api/types";
import { currentRoute, Route } from "../app/route";
import { useTask } from "../app/task";
import { type Outcome, type Picked, storeFiles } from "../app/uploads";
import { Form } from "./controls";
import { Notices } from "./notices";

type Take = (files: Picked[]) => void;

export function FileButton({ label, onFiles }: { label: string; onFiles: Take }) {
  const pick = ({ currentTarget: input }: { currentTarget: HTMLInputElement }) => {
    if (input.files?.length) onFiles([...input.files].map((file) => ({ file })));
    input.value = "";
  };
  return (
    <label class="button file">
      {label}
      <input type="file" multiple onChange={pick} />
    </label>
  );
}

/** Props that make an element take dropped files. */
export function dropTarget(onFiles: Take) {
  const mark = (event: DragEvent, over: boolean) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    event.stopPropagation();
    (event.currentTarget as Element).toggleAttribute("data-dropping", over);
  };
  return {
    onDragOver: (event: DragEvent) => mark(event, true),
    onDragLeave: (event: DragEvent) => mark(event, false),
    onDrop(event: DragEvent) {
      mark(event, false);
      const files = [...(event.dataTransfer?.items ?? [])].flatMap((item) => {
        const file = item.getAsFile();
        return file ? [{ file, isFolder: item.webkitGetAsEntry()?.isDirectory }] : [];
      });
      if (files.length) onFiles(files);
    },
  };
}

interface QuestionProps {
  files: Picked[];
  namespaces: string[];
  /** "" cancels. */
  onAnswer: (namespace: string) => void;
}

function NamespaceQuestion({ files, namespaces, onAnswer }: QuestionProps) {
  const what = files.length > 1 ? `these ${files.length} files` : files[0].file.name;
  return (
    <Form
      class="notice question"
      onSubmit={(fields, choice) => onAnswer(choice && String(fields.get("namespace")))}
    >
      <span>Which namespace is to hold {what}? All who may read it will see them there.</span>
      <select name="namespace" aria-label="Namespace to store in" ref={(list) => list?.focus()}>
        {namespaces.map((namespace) => (
          <option key={namespace}>{namespace}</option>
        ))}
      </select>
      <button type="submit" class="primary" value="store">
        Store
      </button>
      <button type="submit">Cancel</button>
    </Form>
  );
}

function subjectOf(route: Route): string {
  return Route.of(route.pick("page", "query", "base_query")).href;
}

/** `onStored` gets at least one file. What `status` tells stays until the page shows other data. */
export function useUploads(route: Route, onStored: (stored: UploadAnswer[]) => void) {
  const [task, start] = useTask<Outcome & { subject: string }>();
  const [waiting, setWaiting] = useState<Picked[]>();
  const caller = currentCaller();
  const namespaces = caller?.write ?? [];

  const store = (files: Picked[], namespace: string) =>
    start(async (signal) => {
      const outcome = await storeFiles(files, namespace, signal);
      if (outcome.stored.length) onStored(outcome.stored);
      return { ...outcome, subject: subjectOf(currentRoute()) };
    });
  useLayoutEffect(() => {
    if (task.error || (task.data && task.data.subject !== subjectOf(route))) task.cancel();
  }, [route]);
  // What was one caller's is not the next one's.
  useLayoutEffect(
    () => () => {
      if (!caller) return;
      setWaiting(undefined);
      task.cancel();
    },
    [caller?.id],
  );
  // Files wait until it is known whether to ask where they go.
  const asks = namespaces.length > 1;
  useLayoutEffect(() => {
    if (!waiting || !caller || asks) return;
    setWaiting(undefined);
    store(waiting, "");
  }, [waiting, caller?.id]);

  const take: Take = setWaiting;
  const status =
    waiting && asks ? (
      <NamespaceQuestion
        files={waiting}
        namespaces={namespaces}
        onAnswer={(namespace) => {
          setWaiting(undefined);
          if (namespace) store(waiting, namespace);
        }}
      />
    ) : (
      <Notices of={{ ...task, error: task.error ?? task.data?.refusals.join("\n") }} />
    );
  return { take, status };
}
