// The header's note of who is signed in.

import { savedToken } from "../api/credentials";
import { type Account, signOut } from "../app/account";

export function AccountButton({ account }: { account: Account }) {
  if (account.state !== "in") return null;
  const { name, groups } = account.caller ?? {};
  return (
    <>
      {name && (
        <output
          class="account"
          aria-label="Signed in as"
          title={`${name}\nGroups: ${groups?.join(", ") || "none"}`}
        >
          {name.replace(/^system:serviceaccount:/, "")}
        </output>
      )}
      {savedToken() && (
        <button type="button" onClick={signOut}>
          Sign out
        </button>
      )}
    </>
  );
}
