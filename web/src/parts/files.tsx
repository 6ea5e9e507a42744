// Downloading a view.

import type { Params } from "../api/client";
import { download, useTask } from "../app/task";
import { Form, Menu } from "./controls";
import { Notices } from "./notices";

const FORMATS: Record<string, [label: string, extension: string]> = {
  html: ["HTML, with this viewer", "html"],
  svg: ["SVG", "svg"],
  pprof: ["pprof", "pb.gz"],
  folded: ["Folded stacks", "folded"],
  speedscope: ["speedscope", "speedscope.json"],
  csv: ["CSV table", "csv"],
  top: ["JSON table", "json"],
};

interface DownloadProps {
  path: "query" | "diff";
  params: Params;
  onOpen?: () => void;
}

export function DownloadMenu({ path, params, onOpen }: DownloadProps) {
  const [task, start] = useTask<undefined>();
  const formats = path === "diff" ? ["html", "svg", "top"] : Object.keys(FORMATS);
  const save = (format: string) => {
    const name = `${path === "diff" ? "diff" : "profile"}.${FORMATS[format][1]}`;
    start((signal) => download(path, { ...params, format }, name, signal).then(() => undefined));
  };
  return (
    <>
      <Menu label="Download" onOpen={onOpen}>
        <Form class="choices" onSubmit={(_, format) => save(format)}>
          {formats.map((format) => (
            <button type="submit" key={format} value={format}>
              {FORMATS[format][0]}
            </button>
          ))}
        </Form>
      </Menu>
      <div class="toast">
        <Notices of={task} />
      </div>
    </>
  );
}
