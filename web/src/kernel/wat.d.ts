/** build.mjs assembles these. */
declare module "*.wat" {
  const bytes: Uint8Array<ArrayBuffer>;
  export default bytes;
}

declare module "*.wat?portable" {
  const bytes: Uint8Array<ArrayBuffer>;
  export default bytes;
}

declare module "*.wat?double" {
  const bytes: Uint8Array<ArrayBuffer>;
  export default bytes;
}

declare module "*.wat?double-portable" {
  const bytes: Uint8Array<ArrayBuffer>;
  export default bytes;
}
