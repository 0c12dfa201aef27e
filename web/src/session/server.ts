// Requests to the tablab server. No worker or sandboxed frame can read where the token is kept.

const TOKEN_KEY = "tablab-token";

function takeToken(): string {
  const fragment = new URLSearchParams(location.hash.slice(1));
  const token = fragment.get("token");
  if (token) {
    sessionStorage.setItem(TOKEN_KEY, token);
    history.replaceState(null, "", location.pathname + location.search);
  }
  // A tab's own token comes first, so that it never works in a later folder at its address.
  return token ?? sessionStorage.getItem(TOKEN_KEY) ?? localStorage.getItem(TOKEN_KEY) ?? "";
}

const pageToken = takeToken();

/** Leaves a token that has worked for new tabs. It is worth nothing once its server has stopped. */
export function shareToken(token = pageToken): void {
  sessionStorage.setItem(TOKEN_KEY, token);
  localStorage.setItem(TOKEN_KEY, token);
}

export class ServerError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

export async function api(path: string, init: RequestInit = {}, token = pageToken) {
  const headers = { ...init.headers, Authorization: `Bearer ${token}` };
  const response = await fetch(`/api/${path}`, { ...init, headers });
  if (!response.ok) throw new ServerError(response.status, await response.text());
  return response;
}
