// Moments and lengths of time. What has happened is told to the second, and what is estimated to the minute.

export const minute = 60_000;
export const hour = 60 * minute;
export const day = 24 * hour;

/** @param {Date} date */
const isToday = (date) => date.toDateString() === new Date().toDateString();

/** @param {string} time */
export function clock(time) {
  const date = new Date(time);
  return date.toLocaleString(undefined, isToday(date) ? { timeStyle: 'medium' } : { dateStyle: 'medium', timeStyle: 'short' });
}

/** @param {string | number} time */
export function moment(time) {
  const date = new Date(time);
  return date.toLocaleString(undefined, { hour: 'numeric', minute: '2-digit', ...(isToday(date) ? {} : { month: 'short', day: 'numeric' }) });
}

/**
 * Rounds up, as a bound that was cut short would be no bound.
 * @param {string} time
 */
export const bound = (time) => moment(Math.ceil(Date.parse(time) / minute) * minute);

/** @param {number} milliseconds */
export function duration(milliseconds) {
  const seconds = Math.round(milliseconds / 1000);
  if (milliseconds < 1000) return 'under a second';
  const parts = [[Math.floor(seconds / 86400), 'd'], [Math.floor(seconds / 3600) % 24, 'h'], [Math.floor(seconds / 60) % 60, 'min'], [seconds % 60, 's']];
  const first = parts.findIndex(([count]) => count);
  return parts.slice(first, first + 2).filter(([count]) => count).map((part) => part.join(' ')).join(' ');
}

/** @param {number} length in milliseconds */
export function roughly(length) {
  const minutes = Math.round(length / minute);
  if (minutes < 1) return 'under a minute';
  if (minutes < 60) return `${minutes} min`;
  if (minutes < 600) return `${Math.floor(minutes / 60)} h${minutes % 60 ? ` ${minutes % 60} min` : ''}`;
  return length < 2 * day ? `${Math.round(length / hour)} h` : `${Math.round(length / day)} days`;
}
