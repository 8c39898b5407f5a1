// Numbers and times, as people read them. Times are Unix seconds, and are shown in UTC, as the worker's own sentences have them.

export const number = (n) => n.toLocaleString('en');

export const compact = (n) => n.toLocaleString('en', { notation: 'compact', maximumFractionDigits: 1 });

// A count is what the server counted, and whether it stopped before the end.
export const count = ({ jobs, more }) => number(jobs) + (more ? '+' : '');

export const total = (counts) => ({ jobs: counts.reduce((sum, c) => sum + c.jobs, 0), more: counts.some((c) => c.more) });

export const plural = (n, noun) => `${number(n)} ${noun}${n === 1 ? '' : 's'}`;

export function duration(seconds) {
	if (seconds < 9.95) return `${Math.max(0, Math.round(seconds * 10) / 10)} s`;
	const whole = Math.round(seconds);
	const units = [['d', 86400], ['h', 3600], ['min', 60], ['s', 1]];
	const first = units.findIndex(([, size]) => whole >= size);
	const [[unit, size], [nextUnit, nextSize] = []] = units.slice(first);
	const rest = Math.floor((whole % size) / nextSize);
	return `${Math.floor(whole / size)} ${unit}${rest ? ` ${rest} ${nextUnit}` : ''}`;
}

export const milliseconds = (ms) => (ms < 1000 ? `${ms} ms` : duration(ms / 1000));

export const length = (seconds) => milliseconds(Math.round(seconds * 1000));

export const relative = (at, now) => (at > now ? `in ${duration(at - now)}` : `${duration(now - at)} ago`);

export const clock = (at, withSeconds = true) =>
	new Date(at * 1000).toLocaleTimeString('en-GB', { timeZone: 'UTC', timeStyle: withSeconds ? 'medium' : 'short' });

export const moment = (at) => new Date(at * 1000).toLocaleString('en-GB', { timeZone: 'UTC', dateStyle: 'medium', timeStyle: 'long' });
