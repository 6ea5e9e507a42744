// Shown in place of the page that needed a token, so that its link is kept.

import { savePasted } from "../api/credentials";
import { Form } from "../parts/controls";

export function SignInPage({ reason }: { reason: string }) {
  const submit = (fields: FormData) => savePasted(String(fields.get("token")).trim());
  return (
    <Form class="card fields sign-in" onSubmit={submit}>
      <h2>Sign in</h2>
      <p>
        Paste a token. It stays in this tab, and shows what your Kubernetes permissions allow. To
        get one, run <code>kubectl kiln token</code>
      </p>
      {reason && (
        <p class="notice error" role="alert">
          {reason}
        </p>
      )}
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
