// The token that a worker has made comes in its link. It is kept for this origin, since a cookie would go to every port of the host.

const key = `token ${location.pathname.replace(/sites\/\d+\/$/, '')}`;

// A browser may refuse storage. The token then lasts as long as the page.
let storage = new Map();
try {
	localStorage.getItem(key);
	storage = { get: (name) => localStorage.getItem(name), set: (name, value) => localStorage.setItem(name, value), delete: (name) => localStorage.removeItem(name) };
} catch {}

function takeFromLink() {
	const [, given] = location.hash.match(/^#token=(\w+)/) ?? [];
	if (!given) return;
	storage.set(key, given);
	history.replaceState(null, '', '#/');
}

export const token = () => storage.get(key);

// One that was refused would stand in the way of a password.
export const forget = (refused) => token() === refused && storage.delete(key);

takeFromLink();
addEventListener('hashchange', takeFromLink);
