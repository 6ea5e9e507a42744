// What comes with an answer: its progress, its error and its warnings.

import { useEffect, useState } from "preact/hooks";
import type { Loading } from "../app/request";

/** Quicker work would only make the bar flicker. */
const LONG_MS = 400;

function Progress({ since, onCancel }: { since: number; onCancel: () => void }) {
  const [now, setNow] = useState(since);
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), 100);
    return () => clearInterval(timer);
  }, []);
  if (now - since < LONG_MS) return null;
  return (
    <div class="progress" role="status">
      <progress />
      Working for {((now - since) / 1000).toFixed(1)} s
      <button type="button" onClick={onCancel}>
        Cancel
      </button>
    </div>
  );
}

export function Warnings({ warnings }: { warnings: string[] }) {
  return (
    <>
      {[...new Set(warnings)].map((warning) => (
        <p key={warning} class="notice warning">
          {warning}
        </p>
      ))}
    </>
  );
}

interface Props {
  of: Loading<{ warnings?: string[] } | undefined>;
  /** Leaves out the warnings, where another answer on the page has the same ones. */
  quiet?: boolean;
}

export function Notices({ of, quiet }: Props) {
  return (
    <>
      {of.since && <Progress since={of.since} onCancel={of.cancel} />}
      {of.error && (
        <p class="notice error" role="alert">
          <span>{of.error}</span>
          <button type="button" onClick={of.retry}>
            Try again
          </button>
        </p>
      )}
      {!quiet && <Warnings warnings={of.data?.warnings ?? []} />}
    </>
  );
}
