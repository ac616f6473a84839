// Nodes against time: the work that runs, the room that is reserved, and what should start.
import { h } from '../core/dom.js';
import { number, plural } from '../core/format.js';
import { jobLink, nodeLink } from '../core/route.js';
import { bound, day, hour, minute, moment, roughly } from '../core/time.js';
import { item } from './browse.js';

/** @typedef {{now: number, from: number, to: number, colourOf: import('./palette.js').Palette}} Frame */

/** How far ahead it can look: the name in the address, the length, and the time between ticks. */
export const reaches = /** @type {const} */ ([
  ['15m', 15 * minute, 5 * minute], ['1h', hour, 15 * minute], ['3h', 3 * hour, hour], ['6h', 6 * hour, hour],
  ['12h', 12 * hour, 3 * hour], ['24h', day, 6 * hour], ['3d', 3 * day, day], ['7d', 7 * day, 2 * day], ['30d', 30 * day, 7 * day],
]);

/**
 * @param {Api.Schedule} schedule
 * @param {string} reach is empty to fit the starts
 * @param {import('./palette.js').Palette} colourOf
 */
export function timeline({ now: time, timeline: rows }, reach, colourOf) {
  const now = Date.parse(time);
  const [, ahead, step] = reaches.find(([name]) => name === reach) ?? fitting(rows, now);
  const frame = { now, from: now - ahead / 8, to: now + ahead, colourOf };
  const ticks = ticksOf(frame, step);
  const label = (/** @type {number} */ at) => new Date(at).toLocaleString(undefined, step < day ? { hour: 'numeric', minute: '2-digit' } : { month: 'short', day: 'numeric' });
  return h('div', { class: 'timeline', '--now': place(frame, now) },
    h('div', { class: 'axis', 'aria-hidden': 'true' },
      h('b', { '--at': place(frame, now) }, 'now'),
      ticks.map((at) => h('span', { '--at': place(frame, at) }, h('time', {}, label(at))))),
    rows.map((row) => h('div', { class: 'row' }, nodesOf(row), track(row, frame))));
}

/**
 * Gives the shortest reach with room for the starts or, if nothing is to start, for the ends.
 * @param {Api.TimelineRow[]} rows
 * @param {number} now
 */
function fitting(rows, now) {
  const starts = rows.flatMap(({ expected, reservation }) => [...expected.map(({ start }) => start), reservation?.end]).filter(Boolean);
  const times = starts.length ? starts : rows.flatMap(({ running }) => running.map(({ end }) => end));
  const last = Math.max(now + 10 * minute, ...times.map((time) => (time ? Date.parse(time) : 0)));
  return reaches.find(([, ahead]) => ahead >= 1.15 * (last - now)) ?? reaches[reaches.length - 1];
}

/**
 * Ticks fall on round local times, clear of the word "now" and of the edge.
 * @param {Frame} frame
 * @param {number} step
 */
function ticksOf({ now, to }, step) {
  const midnight = new Date(now).setHours(0, 0, 0, 0);
  const margin = (to - now) / 12;
  const ticks = [];
  for (let at = midnight + Math.ceil((now + margin - midnight) / step) * step; at < to - margin; at += step) ticks.push(at);
  return ticks;
}

/**
 * @param {Frame} frame
 * @param {number} at
 */
const place = ({ from, to }, at) => Math.min(Math.max((at - from) / (to - from), 0), 1).toFixed(3);

/** @param {Api.TimelineRow} row */
function nodesOf({ nodes, nodeCount, omittedJobs }) {
  const unnamed = nodeCount - nodes.length;
  const names = nodeCount > 1 ? `${nodes.join(', ')}${unnamed ? ` and ${number(unnamed)} more` : ''}` : '';
  return h('div', { class: 'nodes' },
    item([nodeCount > 1 ? `${number(nodeCount)} nodes with the same work` : nodes[0], names], { href: nodeLink(nodes[0]) },
      h('b', {}, nodes[0]), nodeCount > 1 && ` and ${number(nodeCount - 1)} alike`),
    omittedJobs > 0 && h('small', {}, plural(omittedJobs, 'more job')));
}

/**
 * Each span takes the first lane that is free by its start.
 * @param {Api.TimelineRow} row
 * @param {Frame} frame
 */
function track({ running, expected, reservation }, frame) {
  /** @type {number[]} */
  const freeFrom = [];
  const bars = [...running, ...expected].flatMap((span, i) => {
    const [start, end] = [Date.parse(span.start ?? ''), span.end ? Date.parse(span.end) : Infinity];
    if (start >= frame.to) return [];
    const free = freeFrom.findIndex((at) => at <= start);
    const lane = free < 0 ? freeFrom.length : free;
    // A brief span has its name beside it, and that takes room in the lane too.
    const nameEnd = Math.max(start, frame.now) + (frame.to - frame.from) / 5;
    const isBrief = end < nameEnd - (frame.to - frame.from) / 8;
    freeFrom[lane] = isBrief ? nameEnd : end;
    const runs = i < running.length;
    const name = `${span.job}${span.instances > 1 ? ` ×${number(span.instances)}` : ''}`;
    return item([name, `Owned by ${span.owner}`, runs ? `Running since ${moment(start)}` : startOf(span, frame.now), endOf(span, frame.now)], {
      href: jobLink(span.jobId),
      class: ['span', runs ? 'running' : 'expected', span.blindEnd && 'blind', end > frame.to && 'endless', isBrief && 'brief'].filter(Boolean).join(' '),
      '--from': place(frame, start), '--to': place(frame, end), '--lane': lane + 1, '--hue': frame.colourOf(span.owner),
    }, h('span', {}, h('b', {}, name), ` ${span.owner}`));
  });
  return h('div', { class: 'track' }, bars, reservation && reserved(reservation, frame, freeFrom.length + 1));
}

/**
 * @param {Api.Span} span
 * @param {Frame} frame
 * @param {number} lane
 */
function reserved(span, frame, lane) {
  const known = span.end ?? span.start;
  const until = known ? Date.parse(known) : frame.to;
  const isBrief = until - frame.now < (frame.to - frame.from) / 4;
  const latest = span.end ? `by ${bound(span.end)} at the latest` : '';
  return item([`Reserved for ${span.job}`, `Owned by ${span.owner}`, startOf(span, frame.now), latest && `It starts ${latest}`], {
    href: jobLink(span.jobId), class: `span reserved${span.end ? '' : ' blind'}${isBrief ? ' brief' : ''}`,
    '--from': place(frame, frame.now), '--to': place(frame, until), '--lane': lane,
  }, h('span', {}, 'reserved for ', h('b', {}, span.job), latest && `, which starts ${latest}`));
}

/**
 * @param {Api.Span} span
 * @param {number} now
 */
function startOf({ start, blindStart }, now) {
  if (!start) return 'There is no estimate of its start';
  if (blindStart) return 'Its start is unknown: the work in its way has no time limit, and has never run before';
  return `It should start in ${roughly(Date.parse(start) - now)}, at about ${moment(start)}`;
}

/**
 * @param {Api.Span} span
 * @param {number} now
 */
function endOf({ end, blindEnd }, now) {
  if (!end) return 'It does not end by itself';
  return blindEnd ? 'Its end is unknown: it has no time limit, and has never run before' : `It should end in ${roughly(Date.parse(end) - now)}, at about ${moment(end)}`;
}

export const timelineLegend = () =>
  h('ul', { class: 'legend', 'aria-label': 'Legend' },
    [['running', 'running'], ['running blind', 'end unknown'], ['expected', 'should start'], ['reserved', 'reserved']]
      .map(([kind, meaning]) => h('li', {}, h('span', { class: `span ${kind}` }), meaning)));
