// Shown in place of the page that needed a token, so that its link is kept.

import { useEffect, useState } from "preact/hooks";
import { savePasted } from "../api/credentials";
import { fetchWays, leaveForProvider, type Ways } from "../api/session";
import { Form } from "../parts/controls";

function TokenForm() {
  const submit = (fields: FormData) => savePasted(String(fields.get("token")).trim());
  return (
    <Form class="fields" onSubmit={submit}>
      <p>
        Paste a token. It stays in this tab, and shows what your Kubernetes permissions allow. To
        get one, run <code>kubectl kiln token</code>
      </p>
      <input
        type="password"
        name="token"
        aria-label="Token"
        placeholder="Token"
        pattern="\s*[!-~]+\s*"
        autocomplete="off"
        required
      />
      <button type="submit" class="primary">
        Sign in
      </button>
    </Form>
  );
}

function Choices({ ways, onFailure }: { ways: Ways; onFailure: (message: string) => void }) {
  if (ways.lent) {
    return (
      <p>
        Open the address that <code>kubectl kiln ui</code> printed. It is new each time that the
        command starts.
      </p>
    );
  }
  if (!ways.issuer) return <TokenForm />;
  const leave = () => leaveForProvider().catch((error) => onFailure(error.message));
  return (
    <>
      <button type="button" class="primary" onClick={leave}>
        Sign in with {new URL(ways.issuer).hostname}
      </button>
      <details>
        <summary>Use a token</summary>
        <TokenForm />
      </details>
    </>
  );
}

export function SignInPage({ reason }: { reason: string }) {
  const [ways, setWays] = useState<Ways>();
  const [failure, setFailure] = useState("");
  useEffect(() => setFailure(""), [reason]);
  useEffect(() => {
    fetchWays().then(setWays, (error) => {
      setWays({});
      setFailure(error.message);
    });
  }, []);
  return (
    <section class="card fields sign-in">
      <h2>Sign in</h2>
      {(failure || reason) && (
        <p class="notice error" role="alert">
          {failure || reason}
        </p>
      )}
      {ways && <Choices ways={ways} onFailure={setFailure} />}
    </section>
  );
}
