// Finds the daemon's socket, starting the daemon if need be.

import { execFile } from "node:child_process";

interface Reply {
  socket?: string;
  error?: { message: string };
}

export function startDaemon(executable: string, signal: AbortSignal): Promise<string> {
  return new Promise((resolve, reject) => {
    execFile(executable, ["daemon", "start", "--json"], { signal }, (failure, stdout) => {
      const { socket, error } = parse(stdout);
      if (socket) {
        resolve(socket);
      } else {
        const reason = failure?.message ?? "it named no socket";
        reject(new Error(error?.message ?? `Cannot run ${executable}; check autohand.path (${reason})`));
      }
    });
  });
}

function parse(stdout: string): Reply {
  try {
    return (JSON.parse(stdout) as Reply | null) ?? {};
  } catch {
    return {};
  }
}
