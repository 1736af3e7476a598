// The calls to the server. Each error's message is one for the reader.

const LOST = "The server cannot be reached. Start it again, and then try once more.";
export const access = { key: "", onRefused() {} };

// A failure of the network is a TypeError, whose own message says nothing.
const explained = (promise) => promise.catch((error) => Promise.reject(error instanceof TypeError ? new Error(LOST) : error));

async function send(path, body, signal) {
  const headers = new Headers({ "Content-Type": "application/json" });
  if (access.key) headers.set("Authorization", `Bearer ${access.key}`);
  const sent = body === undefined || body instanceof Blob ? body : JSON.stringify(body);
  const response = await explained(fetch(path, { method: body ? "POST" : "GET", headers, body: sent, signal }));
  if (response.status === 401) {
    access.onRefused();
    throw new Error(access.key ? "That key is wrong." : "Enter the server's key first.");
  }
  if (response.ok) return response;
  const said = await response.json().catch(() => null);
  throw new Error(said?.error?.message ?? `The server answered with status ${response.status}.`);
}

export const call = async (...request) => explained((await send(...request)).json());

export async function* chunks(...request) {
  const reader = (await send(...request)).body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read; !(read = await explained(reader.read())).done; ) {
    const lines = (rest + read.value).split("\n");
    rest = lines.pop();
    for (const line of lines.filter((own) => /^data: ?\{/.test(own))) yield JSON.parse(line.slice(5));
  }
}
