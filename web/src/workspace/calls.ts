/** The calls by which a kernel reaches files, packages and the network. */
export const WORKSPACE_CALLS = [] as const;
