// Assembles WebAssembly text from standard input, for packaging/wasm_patch.py. The text is not
// validated, since it refers to functions of the module that it will join.
import { text } from "node:stream/consumers";
import loadWabt from "wabt";

const module = (await loadWabt()).parseWat("patch.wat", await text(process.stdin));
process.stdout.write(module.toBinary({}).buffer);
