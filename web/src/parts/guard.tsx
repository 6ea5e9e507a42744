// Keeps a part that cannot be drawn from taking the rest of the page with it.

import { Component, type ComponentChildren } from "preact";

interface Props {
  fallback: (cause: string) => ComponentChildren;
  children: ComponentChildren;
}

/** It tries again whenever it is given new children. */
export class Guard extends Component<Props, { failed?: ComponentChildren; cause: string }> {
  override componentDidCatch(error: Error) {
    reportError(error);
    this.setState({ failed: this.props.children, cause: error.message });
  }

  render() {
    const { children, fallback } = this.props;
    return this.state.failed === children ? fallback(this.state.cause) : children;
  }
}

export function pageFailure(cause: string) {
  return (
    <p class="notice error" role="alert">
      This page could not be drawn, which is a fault in Kiln: {cause}
    </p>
  );
}
