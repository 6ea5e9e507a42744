// A large graph comes with its small nodes folded. Zooming in fetches them.

import { useMemo } from "preact/hooks";
import type { Params } from "../api/client";
import type { GraphAnswer } from "../api/types";
import { Graph } from "../graph/graph";
import { findNode } from "../graph/node_key";
import { type Loading, useRequest } from "./request";

function useGraph(answer: GraphAnswer | undefined): Graph | undefined {
  return useMemo(() => answer && new Graph(answer), [answer]);
}

/** `params` are those that gave `answer`, or undefined where there is no more detail to get. */
export function useZoomedGraph(
  answer: GraphAnswer | undefined,
  zoom: string,
  path: string,
  params: Params | undefined,
): { graph?: Graph; detail: Loading<GraphAnswer> } {
  const whole = useGraph(answer);
  const incomplete = useMemo(() => {
    if (!whole || !zoom) return false;
    const node = findNode(whole, zoom);
    return whole.hasFolded(Math.max(node, 0));
  }, [whole, zoom]);

  const detail = useRequest<GraphAnswer>(
    path,
    incomplete && params ? { ...params, focus: zoom } : undefined,
  );
  const finer = useGraph(incomplete && params ? detail.data : undefined);
  // While the detail loads, the one before it serves only where the whole graph lacks the node.
  const usable = finer && (!detail.since || (whole && findNode(whole, zoom) < 0));
  return { graph: usable ? finer : whole, detail };
}
