// Lets `time.tzset` change the zone. C's local time otherwise comes from Date, whose zone is fixed.

interface Imports {
  _localtime_js(time: bigint, fields: number): unknown;
  _gmtime_js(time: bigint, fields: number): unknown;
  _mktime_js(fields: number): bigint;
}

export interface Clocks {
  HEAPU32: Uint32Array;
  ___tzname: number;
  __tzset_js(timezone: number, daylight: number, standard: number, summer: number): void;
  _timezone: number;
  _daylight: number;
  stringToUTF8(text: string, address: number, room: number): void;
}

/** The places in a `struct tm`, in words. */
const [IS_SUMMER, OFFSET] = [8, 9];
const NAME_BYTES = 17;
const DAY = 86_400;

/** Seconds east of UTC at a time. Undefined stands for the browser's zone. */
let offsetAt: ((seconds: number) => number) | undefined;

function seasons(seconds: number): number[] {
  const year = new Date(seconds * 1000).getUTCFullYear();
  const moments = [0, 6].map((month) => Date.UTC(year, month) / 1000);
  return moments.sort((a, b) => Number(offsetAt?.(a)) - Number(offsetAt?.(b)));
}

export function interceptLocalTime(env: object, heap: () => Uint32Array): void {
  const imports = env as Imports;
  const { _localtime_js: localtime, _mktime_js: mktime } = imports;
  const fieldsAt = (address: number) => new Int32Array(heap().buffer, address >>> 0, OFFSET + 1);
  const ownLocaltime: Imports["_localtime_js"] = (time, address) => {
    if (!offsetAt) return localtime(time, address);
    const offset = offsetAt(Number(time));
    const result = imports._gmtime_js(time + BigInt(offset), address);
    const isSummer = offset > offsetAt(seasons(Number(time))[0]);
    fieldsAt(address).set([Number(isSummer), offset], IS_SUMMER);
    return result;
  };
  const ownMktime: Imports["_mktime_js"] = (address) => {
    const zone = offsetAt;
    if (!zone) return mktime(address);
    const [second, minute, hour, day, month, year, , , isSummer] = fieldsAt(address);
    const wall = Date.UTC(year + 1900, month, day, hour, minute, second) / 1000;
    const near = [wall - DAY, wall + DAY].map(zone);
    const fitting = near.find((offset) => zone(wall - offset) === offset) ?? near[0];
    const [standard, summer] = seasons(wall).map(zone);
    const named = isSummer < 0 || standard === summer ? fitting : isSummer ? summer : standard;
    ownLocaltime(BigInt(wall - named), address);
    return BigInt(wall - named);
  };
  // Emscripten keeps each import's signature on its function.
  imports._localtime_js = Object.assign(ownLocaltime, localtime);
  imports._mktime_js = Object.assign(ownMktime, mktime);
}

/** For tablab/_kernel/time_zone.py. */
export function createTimeZones(module: Clocks) {
  const buffers = () => [...module.HEAPU32.subarray(module.___tzname / 4).subarray(0, 2)];
  const name = (names: string[]) => {
    for (const [index, at] of buffers().entries())
      module.stringToUTF8(names[index], at, NAME_BYTES);
  };
  return {
    use_own(): void {
      offsetAt = undefined;
      const [standard, summer] = buffers();
      module.__tzset_js(module._timezone, module._daylight, standard, summer);
    },
    use_fixed(label: string, offset: number): void {
      offsetAt = () => offset;
      name([label, label]);
    },
    /** False if the browser knows no such zone. */
    use_named(timeZone: string): boolean {
      const describe = (timeZoneName: "short" | "longOffset") => {
        const format = new Intl.DateTimeFormat("en-US", { timeZone, timeZoneName });
        return (seconds: number) =>
          String(
            format
              .format(seconds * 1000)
              .split(" ")
              .at(-1),
          );
      };
      try {
        const gmt = describe("longOffset");
        offsetAt = (seconds) => {
          const [hours = 0, minutes = 0, rest = 0] = gmt(seconds).match(/\d+/g)?.map(Number) ?? [];
          return (/[-−]/.test(gmt(seconds)) ? -1 : 1) * (hours * 3600 + minutes * 60 + rest);
        };
      } catch {
        return false;
      }
      name(seasons(Date.now() / 1000).map(describe("short")));
      return true;
    },
  };
}
