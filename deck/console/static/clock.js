// Seconds as 4:05 or 1:04:05.
export function clock(seconds) {
  return new Date(1000 * seconds).toISOString().slice(11, 19).replace(/^(00:)?0?/, "");
}
