// A real OpenID provider, the certified oidc-provider, with a login form that takes any name.
//
// Usage: NODE_PATH=... node provider.cjs PORT CERT KEY
// Each line of standard input is a JSON object that changes `state`, and is answered with `seen`.

const crypto = require("node:crypto");
const fs = require("node:fs");
const https = require("node:https");
const readline = require("node:readline");
const { pathToFileURL } = require("node:url");

const [port, cert, key] = process.argv.slice(2);
const issuer = `https://127.0.0.1:${port}`;
const state = {};
const seen = { renewals: 0, revocations: 0, reuses: 0 };
let keys, handle;

function newKey(algorithm) {
  const { privateKey } = algorithm.startsWith("E")
    ? crypto.generateKeyPairSync("ec", { namedCurve: "P-256" })
    : crypto.generateKeyPairSync("rsa", { modulusLength: 2048 });
  return { ...privateKey.export({ format: "jwk" }), kid: crypto.randomUUID() };
}

/** What no real provider would send: a token with other claims, header or signature. */
function spoil(token, { header, claims, signer = "own" }) {
  const parts = token.split(".");
  const change = (part, changes) => {
    const members = { ...JSON.parse(Buffer.from(part, "base64url")), ...changes };
    const text = JSON.stringify(members, (_, value) => value ?? undefined);
    return Buffer.from(text).toString("base64url");
  };
  const signed = `${change(parts[0], header)}.${change(parts[1], claims)}`;
  const sign = (jwk) => crypto.sign("sha256", Buffer.from(signed), { key: jwk, format: "jwk" });
  const hmac = (secret) => crypto.createHmac("sha256", secret).update(signed).digest();
  const publicKey = crypto.createPublicKey({ key: keys[0], format: "jwk" });
  const signature = {
    own: () => sign(keys[0]),
    stranger: () => sign(newKey("RS256")),
    nobody: () => Buffer.alloc(0),
    unchanged: () => Buffer.from(parts[2], "base64url"),
    publicKey: () => hmac(publicKey.export({ type: "spki", format: "pem" })),
    clientSecret: () => hmac(state.clientSecret),
  }[signer]();
  return `${signed}.${signature.toString("base64url")}`;
}

async function logIn(provider, ctx) {
  const { params, prompt, session } = await provider.interactionDetails(ctx.req, ctx.res);
  const accountId = prompt.name === "login" ? ctx.query.name : session.accountId;
  if (ctx.query.cancel) {
    const refusal = { error: "access_denied", error_description: "<b>cancelled</b>" };
    return ctx.redirect(await provider.interactionResult(ctx.req, ctx.res, refusal));
  }
  if (!accountId) {
    ctx.body = `<form><input name=name aria-label=Name><button>Log in</button>
      <button name=cancel value=1>Cancel</button></form>`;
    return;
  }
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  const result = { login: { accountId }, consent: { grantId: await grant.save() } };
  ctx.redirect(await provider.interactionResult(ctx.req, ctx.res, result));
}

function build(Provider) {
  const client = {
    redirect_uris: state.redirects,
    grant_types: ["authorization_code", "refresh_token"],
    id_token_signed_response_alg: state.algorithm,
  };
  const provider = new Provider(issuer, {
    clients: [
      { ...client, client_id: "kiln", client_secret: state.clientSecret },
      { ...client, client_id: "public", token_endpoint_auth_method: "none" },
    ],
    jwks: { keys },
    cookies: { keys: ["for tests"] },
    claims: { email: ["email", "email_verified"], groups: ["groups"], profile: ["name", "hd"] },
    conformIdTokenClaims: false,
    features: { devInteractions: { enabled: false }, revocation: { enabled: true } },
    pkce: { required: () => true },
    issueRefreshToken: () => state.refresh,
    rotateRefreshToken: true,
    expiresWithSession: () => false,
    ttl: { IdToken: () => state.seconds },
    findAccount: (_, sub) =>
      state.accounts[sub] && { accountId: sub, claims: () => ({ sub, ...state.accounts[sub] }) },
    renderError(ctx, out) {
      ctx.body = out;
    },
  });
  provider.on("grant.error", (_, error) => (seen.reuses += /already used/.test(error.error_detail)));
  provider.use(async (ctx, next) => {
    if (ctx.path.startsWith("/interaction/")) return logIn(provider, ctx);
    await next();
    seen.renewals += ctx.oidc?.params?.grant_type === "refresh_token";
    seen.revocations += ctx.oidc?.route === "revocation" && ctx.status === 200;
    if (ctx.body?.id_token && state.spoil) {
      ctx.body.id_token = state.spoil.omit ? undefined : spoil(ctx.body.id_token, state.spoil);
    }
  });
  return provider.callback();
}

async function main() {
  const { default: Provider } = await import(pathToFileURL(require.resolve("oidc-provider")));
  const server = https.createServer(
    { cert: fs.readFileSync(cert), key: fs.readFileSync(key) },
    (request, response) => (state.down ? request.socket.destroy() : handle(request, response)),
  );
  await new Promise((resolve) => server.listen(port, "127.0.0.1", resolve));
  console.info = () => {};
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const changes = JSON.parse(line);
    Object.assign(state, changes);
    if (changes.algorithm) keys = [newKey(changes.algorithm)];
    if (changes.algorithm || changes.redirects) handle = build(Provider);
    console.log(JSON.stringify(seen));
  }
  process.exit();
}

main();
