import type { ComponentChildren } from "preact";
import { go, type Route } from "../app/route";

interface Props {
  to: Route;
  class?: string;
  current?: boolean;
  children: ComponentChildren;
}

/** A real link, so that it can be copied or opened in a new tab. */
export function Link({ to, current, ...rest }: Props) {
  const follow = (event: MouseEvent) => {
    if (event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    go(to);
  };
  return (
    <a href={to.href} aria-current={current ? "page" : undefined} onClick={follow} {...rest} />
  );
}
