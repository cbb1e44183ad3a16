import { ask } from "../core/answers";
import type { Transport } from "./host";

const TOKEN_KEY = "relax-explorer-token";

/** The token leaves the address at once, so that sharing a link does not share it. Other tabs find it. */
function takeToken(): string {
  const url = new URL(location.href);
  const token = url.searchParams.get("token");
  if (token) {
    localStorage.setItem(TOKEN_KEY, token);
    url.searchParams.delete("token");
    history.replaceState(history.state, "", url);
  }
  return localStorage.getItem(TOKEN_KEY) ?? "";
}

/**
 * Presents the page's token to the server. In somebody else's page, such as a notebook, a token in the
 * address may not be ours, so it is taken only if the server asks for one.
 */
export async function unlock(transport: Transport, ownsAddress: boolean): Promise<void> {
  if (ownsAddress || !(await ask(transport, "Unlock", { token: "" })))
    await ask(transport, "Unlock", { token: takeToken() });
}
