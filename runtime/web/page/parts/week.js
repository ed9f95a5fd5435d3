// A group's week: the terminal's "mon 08:00-18:00", and periods of several days as people think of them.

import { capital } from "./words.js";

export const DAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];
export const ANY_TIME = ["daily 00:00-24:00"];

// A time input has no 24:00, so a period that ends at midnight ends at 00:00.
export function periodsOf(hours) {
  const periods = new Map();
  for (const span of hours) {
    const [day, times] = span.split(" ");
    const [start, end] = times.replace("24:00", "00:00").split("-");
    if (!periods.has(times)) periods.set(times, { days: [], start, end });
    periods.get(times).days.push(day);
  }
  return [...periods.values()];
}

const timesOf = ({ start, end }, dash) => `${start}${dash}${end === "00:00" ? "24:00" : end}`;
const isAllDay = ({ start, end }) => start === "00:00" && end === "00:00";

export const hoursOf = (period) => `${period.days.join(",")} ${timesOf(period, "-")}`;
export const isAnyTime = (periods) => periods.length === 1 && periods[0].days.length === 7 && isAllDay(periods[0]);

function describeDays(days) {
  if (days.length === 7) return "Daily";
  const isRun = days.length > 2 && DAYS.join().includes(days.join());
  return isRun ? `${capital(days[0])}–${capital(days.at(-1))}` : days.map(capital).join(", ");
}

export function describeWeek(hours) {
  const periods = periodsOf(hours);
  if (isAnyTime(periods)) return "At any time";
  const describe = (period) => `${describeDays(period.days)} ${isAllDay(period) ? "all day" : timesOf(period, "–")}`;
  return periods.map(describe).join("; ") || "Never";
}
