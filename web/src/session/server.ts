// Requests to the tablab server. The token stays in this tab, where no worker can read it.

const TOKEN_KEY = "tablab-token";

function takeToken(): string {
  const fragment = new URLSearchParams(location.hash.slice(1));
  const token = fragment.get("token");
  if (token) {
    sessionStorage.setItem(TOKEN_KEY, token);
    history.replaceState(null, "", location.pathname + location.search);
  }
  return token ?? sessionStorage.getItem(TOKEN_KEY) ?? "";
}

const pageToken = takeToken();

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
