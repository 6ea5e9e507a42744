// One request, with a message for each way in which it can fail.

export class Refusal extends Error {
  constructor(
    message: string,
    readonly status: number,
  ) {
    super(message);
  }

  get wantsSignIn(): boolean {
    return this.status === 401;
  }
}

function proxyMessage(status: number, text: string): string {
  if (status === 401) return "A proxy in front of the collector wants a sign-in: reload the page.";
  const cause =
    status === 431 || /header.*too large/i.test(text)
      ? "its limit on headers, which the token exceeds"
      : status === 413
        ? "its limit on uploads"
        : "that the collector is running";
  return `A proxy in front of the collector answered ${status}: check ${cause}.`;
}

function collectorMessage(text: string): string | undefined {
  try {
    const { error } = JSON.parse(text);
    return typeof error === "string" ? error : undefined;
  } catch {
    return undefined;
  }
}

function unreachable(): never {
  throw new Error("The collector cannot be reached.");
}

/** A successful response. An error's body that was cut short says nothing of who sent it. */
export async function ask(address: string, init: RequestInit): Promise<Response> {
  const response = await fetch(address, init).catch(unreachable);
  if (response.ok) return response;
  const text = await response.text().catch(unreachable);
  throw new Refusal(collectorMessage(text) ?? proxyMessage(response.status, text), response.status);
}
