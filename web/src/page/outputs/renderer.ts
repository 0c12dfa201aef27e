// What an output renderer gets and returns. To add one, give it a row in registry.ts.
import type { CallHost } from "../../session/host-calls";
import type { Session } from "../../session/session";
import type { MimeBundle } from "../../shared/protocol";
import type { ResolveMedia } from "../markdown/sanitize";

export interface RenderRequest {
  mime: string;
  /** The bundle's entry for `mime`, with a list of lines joined. It is never trustworthy. */
  data: unknown;
  bundle: MimeBundle;
  /** The output's whole metadata. */
  metadata: Record<string, unknown>;
  /** The kernel that made this output. It is null for an output that was read from a file. */
  session: Session | null;
  /** Aborts when the output leaves the page: free observers and listeners then. */
  signal: AbortSignal;
  resolveMedia: ResolveMedia;
  callHost: CallHost;
  /** For an output that changes by itself: the notebook is to hold this in place of `bundle`. */
  saveAs(bundle: MimeBundle): void;
}

export interface Rendered {
  /** Takes `update_display` data of the same type in place. Without it the output is redrawn. */
  update?(data: unknown, metadata: Record<string, unknown>): void;
}

/**
 * Draws into `target`, which is in the document. If it throws or returns false, the bundle's next
 * type is shown instead. Colours come from the CSS variables of ../styles/theme.css.
 */
export type Renderer = (
  target: HTMLElement,
  request: RenderRequest,
) => Rendered | false | Promise<Rendered | false>;
