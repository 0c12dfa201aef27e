// The command stream's numbers. tablab/_gpu/stream.py describes the format.

export const CREATE_BUFFER = 1;
export const DESTROY_BUFFER = 2;
export const WRITE = 3;
export const COMPILE = 4;
export const RELEASE_PIPELINE = 5;
export const DISPATCH = 6;
export const DESTROY_DEVICE = 7;
export const TIME_NEXT = 8;
export const WRITE_WORDS = 9;

export const DISPATCH_HEADER_WORDS = 7;
export const WRITE_HEADER_WORDS = 5;
export const MAX_PARAMETER_WORDS = 512;
export const PARAMETER_ALIGNMENT_WORDS = 64;

const FIXED_LENGTHS = [0, 4, 2, 5, 5, 2, 0, 1, 3];

export function commandLength(words: Uint32Array, at: number): number {
  if (words[at] === DISPATCH) return DISPATCH_HEADER_WORDS + words[at + 5] + words[at + 6];
  if (words[at] === WRITE_WORDS) return WRITE_HEADER_WORDS + words[at + 4];
  const length = FIXED_LENGTHS[words[at]];
  if (!length) throw new Error(`unknown command ${words[at]}`);
  return length;
}

export function readSize(words: Uint32Array, at: number): number {
  return words[at] + words[at + 1] * 2 ** 32;
}
