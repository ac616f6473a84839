// Lengths of time, and moments near the present, to the minute.

export const minute = 60_000;
export const hour = 60 * minute;
export const day = 24 * hour;

/** @param {number} length in milliseconds */
export function roughly(length) {
  const minutes = Math.round(length / minute);
  if (minutes < 1) return 'under a minute';
  if (minutes < 60) return `${minutes} min`;
  if (minutes < 600) return `${Math.floor(minutes / 60)} h${minutes % 60 ? ` ${minutes % 60} min` : ''}`;
  return length < 2 * day ? `${Math.round(length / hour)} h` : `${Math.round(length / day)} days`;
}

/** @param {string | number} time */
export function moment(time) {
  const date = new Date(time);
  const today = date.toDateString() === new Date().toDateString();
  return date.toLocaleString(undefined, { hour: 'numeric', minute: '2-digit', ...(today ? {} : { month: 'short', day: 'numeric' }) });
}

/**
 * Rounds up, as a bound that was cut short would be no bound.
 * @param {string} time
 */
export const bound = (time) => moment(Math.ceil(Date.parse(time) / minute) * minute);
