// Which processes are alive, read from /proc. A zombie counts as ended.

import fs from 'node:fs';

function read(pid, file) {
  try {
    return fs.readFileSync(`/proc/${pid}/${file}`, 'utf8');
  } catch {
    return '';
  }
}

export function isAlive(pid) {
  return /^State:\s+[^ZX\s]/m.test(read(pid, 'status'));
}

/** The processes that were started with `NAME=value` in their environment. */
export function processesWith(variable) {
  const pids = fs.readdirSync('/proc').map(Number).filter(Number.isInteger);
  return pids.filter((pid) => read(pid, 'environ').split('\0').includes(variable));
}
