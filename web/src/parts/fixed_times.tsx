// Holds a page back while its address says "now", until the collector has said when that is.

import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { SettledAnswer } from "../api/types";
import { useRequest } from "../app/request";
import { go, type Route, recentRange, SIDES } from "../app/route";
import { settledOr, settledParams } from "../app/settled";
import { absoluteTime, WINDOW_MS } from "../app/times";
import { isoTime } from "../graph/units";
import { Notices } from "./notices";

function FixSide({ route, prefix }: { route: Route; prefix: string }) {
  const request = useRequest<SettledAnswer>("settled", settledParams(route, prefix));
  useLayoutEffect(() => {
    if (!request.data && !request.error) return;
    const given = route.get(`${prefix}to`) || "now";
    const now = Date.parse(given) || settledOr(request.data);
    const from = absoluteTime(route.get(`${prefix}from`) || recentRange().from, now);
    const to = given === "now" ? isoTime(Math.max(now, Date.parse(from) + WINDOW_MS || 0)) : given;
    go(route.with({ [`${prefix}from`]: from, [`${prefix}to`]: to }), true);
  }, [request.data, request.error]);
  return <Notices of={{ ...request, data: undefined }} />;
}

interface Props {
  route: Route;
  /** The page shows a range, and gets the default one if the address has none. */
  needsRange?: boolean;
  children: (fixed: Route) => ComponentChildren;
}

export function FixedTimes({ route, needsRange, children }: Props) {
  const lacksRange = needsRange && !(route.get("from") && route.get("to"));
  const open = lacksRange ? "" : SIDES.find((prefix) => route.get(`${prefix}to`) === "now");
  const fixed = useRef<Route>();
  if (open === undefined) fixed.current = route;
  return (
    <>
      {open !== undefined && <FixSide key={route.href} route={route} prefix={open} />}
      {fixed.current?.get("page") === route.get("page") && children(fixed.current)}
    </>
  );
}
