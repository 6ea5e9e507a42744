// The header's note of who is signed in.

import { type Account, canSignOut, signOut } from "../app/account";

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
      {canSignOut() && (
        <button type="button" onClick={signOut}>
          Sign out
        </button>
      )}
    </>
  );
}
