// Calls to the server, with every failure turned into a StorageError.
import { api, ServerError } from "../session/server";
import { type Json, StorageError } from "./types";

export async function request(
  method: string,
  route: string,
  query: Record<string, string> = {},
  body?: BodyInit,
  token?: string,
): Promise<Response> {
  try {
    return await api(`${route}?${new URLSearchParams(query)}`, { method, body }, token);
  } catch (error) {
    if (error instanceof ServerError) throw explain(error);
    throw new StorageError("offline", "The tablab server cannot be reached.");
  }
}

export async function requestJson<T = Json>(...call: Parameters<typeof request>): Promise<T> {
  const response = await request(...call);
  return response.json().catch(() => {
    throw new StorageError("offline", "The tablab server stopped in the middle of its answer.");
  });
}

/** A large string costs far less to send as a Blob. */
export const jsonBody = (value: unknown) => new Blob([JSON.stringify(value)]);

function explain({ status, message }: ServerError): StorageError {
  try {
    const refusal = JSON.parse(message);
    return new StorageError(refusal.kind, refusal.message, refusal);
  } catch {
    return new StorageError(status === 403 ? "unauthorized" : "failed", message);
  }
}
