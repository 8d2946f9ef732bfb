// Quantities in words, as the terminal reports write them.

import type { Unit } from "./data";

const grouping = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

function scaled(value: number, unit: string): string {
  return `${value.toFixed(Number(value < 99.95) + Number(value < 9.995))} ${unit}`;
}

export function duration(ns: number): string {
  if (ns === 0) return "0";
  if (ns < 1000) return `${Math.floor(ns)} ns`;
  if (ns < 999_500) return scaled(ns / 1e3, "µs");
  if (ns < 999.5e6) return scaled(ns / 1e6, "ms");
  if (ns < 999.5e9) return scaled(ns / 1e9, "s");
  return ns < 7200e9 ? scaled(ns / 60e9, "min") : scaled(ns / 3600e9, "h");
}

export function bytes(size: number): string {
  if (size < 1024) return `${Math.floor(size)} B`;
  const power = Math.min(6, Math.floor(Math.log2(size) / 10));
  return scaled(size / 1024 ** power, `${"KMGTPE"[power - 1]}iB`);
}

export function bandwidth(size: number, ns: number): string {
  if (size === 0 || ns === 0) return "";
  return size / ns < 0.1 ? scaled((size / ns) * 1e3, "MB/s") : scaled(size / ns, "GB/s");
}

export function teraflops(perSecond: number): string {
  const tera = perSecond / 1e12;
  return tera.toFixed(Number(tera < 9.95) + Number(tera < 0.995));
}

export const count = (number: number) => grouping.format(number);

export function counted(number: number, noun: string, plural = `${noun}s`): string {
  return `${count(number)} ${number === 1 ? noun : plural}`;
}

/** Says 0% and 100% only where that is exact. */
export function percent(part: number, whole: number, decimals = 0): string {
  const [share, least] = [(100 * part) / Math.max(whole, 1), 10 ** -decimals];
  if (part > 0 && share < least / 2) return `<${least}%`;
  if (part < whole && share >= 100 - least / 2) return `>${100 - least}%`;
  return `${share.toFixed(decimals)}%`;
}

/** A relative error, rounded up. That of a mere guess is `±?`. */
export const plusOrMinus = (error: number) =>
  error >= 1 ? "±?" : `±${Math.max(1, Math.ceil(100 * error))}%`;

export function quantity(value: number, unit: Unit): string {
  return { nanoseconds: duration, bytes, count }[unit](value);
}

export const exact = (value: number, unit: Unit) =>
  count(value) + { nanoseconds: " ns", bytes: " bytes", count: "" }[unit];

export const fileName = (path: string) => path.slice(path.lastIndexOf("/") + 1);

export const capitalised = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);
