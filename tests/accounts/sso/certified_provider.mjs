// Usage: node certified_provider.mjs PORT REDIRECT_URI GROUPS_FILE
// Demands PKCE, and revokes the whole grant if a refresh token is used twice.
import { readFileSync } from "node:fs";
import Provider from "oidc-provider";

const [port, redirectUri, groupsFile] = process.argv.slice(2);

new Provider(`http://localhost:${port}`, {
  clients: [
    {
      client_id: "ullage",
      client_secret: "the-client-secret",
      redirect_uris: [redirectUri],
      grant_types: ["authorization_code", "refresh_token"],
    },
  ],
  claims: { openid: ["sub"], profile: ["preferred_username"], email: ["email"], groups: ["groups"] },
  findAccount: (_, sub) => ({
    accountId: sub,
    claims: () => ({ sub, preferred_username: sub, groups: JSON.parse(readFileSync(groupsFile)) }),
  }),
  pkce: { required: () => true },
  issueRefreshToken: () => true,
  rotateRefreshToken: true,
}).listen(port, "127.0.0.1");
