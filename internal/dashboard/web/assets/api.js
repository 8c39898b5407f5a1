// Talks to the worker that served the page.
import { forget, token } from './token.js';

// Failure is why a request failed: kind is worker, login, database or refused.
export class Failure extends Error {
	constructor(kind, message) {
		super(message);
		this.kind = kind;
	}
}

const patience = 10_000;

export const get = (path) => request(path, { signal: AbortSignal.timeout(patience) });

// An action has no time limit, because giving up on it would not undo it.
export const post = (path, body = {}) =>
	request(path, { method: 'POST', headers: { 'Content-Type': 'application/json' }, body: JSON.stringify(body) });

async function request(path, options) {
	// The page's own address may hold a login, which fetch refuses.
	const url = new URL(`api/${path}`, location.origin + location.pathname);
	const sent = token();
	let response, text;
	try {
		response = await fetch(url, { ...options, headers: { ...options.headers, ...(sent && { Authorization: `Bearer ${sent}` }) } });
		text = await response.text();
	} catch {
		throw new Failure('worker', '');
	}
	if (response.status === 401) {
		forget(sent);
		throw new Failure('login', '');
	}
	// Anything but JSON comes from something in front of the dashboard.
	if (!response.headers.get('Content-Type')?.startsWith('application/json')) {
		throw new Failure(response.status === 403 ? 'refused' : 'worker', `HTTP ${response.status}: ${text.slice(0, 200)}`);
	}
	const body = JSON.parse(text);
	if (!response.ok) throw new Failure(response.status === 503 ? 'database' : 'refused', body.error);
	return body;
}
