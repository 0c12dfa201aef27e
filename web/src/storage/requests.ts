// Calls to the server, with every failure turned into a StorageError.
import { api, ServerError, shareToken } from "../session/server";
import { type Json, StorageError } from "./types";

type Role = "page" | "kernel";

const SECRET_KEY = "tablab-secret";
/** The page's is left out until the server restarts, since `api` has the one from the link. */
const tokens: Partial<Record<Role, string>> = {};

export function keepCredentials(kernelToken: string, secret: string): void {
  tokens.kernel = kernelToken;
  sessionStorage.setItem(SECRET_KEY, secret);
  shareToken(tokens.page);
}

export async function request(
  method: string,
  route: string,
  query: Record<string, string> = {},
  body?: BodyInit,
  role: Role = "page",
): Promise<Response> {
  const send = () =>
    api(`${route}?${new URLSearchParams(query)}`, { method, body }, tokens[role]).catch(explain);
  try {
    return await send();
  } catch (error) {
    const nonce = error instanceof StorageError && error.details.nonce;
    const secret = sessionStorage.getItem(SECRET_KEY);
    if (!nonce || !secret) throw error;
    tokens[role] = await deriveToken(secret, `${role} ${location.port} ${nonce}`);
    const response = await send();
    if (role === "page") shareToken(tokens.page);
    return response;
  }
}

/** A server that was started again has new tokens: see `Tokens` in tablab/_server/gate.py. */
async function deriveToken(secret: string, message: string): Promise<string> {
  const [material, data] = [secret, message].map((text) => new TextEncoder().encode(text));
  const algorithm = { name: "HMAC", hash: "SHA-256" };
  const key = await crypto.subtle.importKey("raw", material, algorithm, false, ["sign"]);
  const signature = new Uint8Array(await crypto.subtle.sign("HMAC", key, data));
  return Array.from(signature, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

export async function requestJson<T = Json>(...call: Parameters<typeof request>): Promise<T> {
  const response = await request(...call);
  return response.json().catch(() => {
    throw new StorageError("offline", "The tablab server stopped in the middle of its answer.");
  });
}

/** A large string costs far less to send as a Blob. */
export const jsonBody = (value: unknown) => new Blob([JSON.stringify(value)]);

function explain(error: unknown): never {
  if (!(error instanceof ServerError)) {
    throw new StorageError("offline", "The tablab server cannot be reached.");
  }
  if (!error.message.startsWith("{")) throw new StorageError("failed", error.message);
  const refusal = JSON.parse(error.message);
  throw new StorageError(refusal.kind, refusal.message, refusal);
}
