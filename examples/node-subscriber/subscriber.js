// Prints each fact about a reset as a JSON line, and resumes where it stopped.
//
//   node subscriber.js /var/lib/npuguard/creds/observer/nats.json position.json
//
// A subscription alone would miss what happens during a disconnect. So it serves only as a
// doorbell, and the facts are read from the journal, by page, from the saved position.
import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { connect } from "@nats-io/transport-node";
import protobuf from "protobufjs";

/** @typedef {{url: string, user: string, password: string, inbox_prefix: string, node: string, certificate: string}} Credential */
/** @typedef {{source: string, epoch?: string, serial?: string}} Fact */
/** @typedef {{storeId: string, first?: string, last?: string, entries?: {sequence: string, fact?: Fact}[]}} Page */
/** @typedef {{storeId: string, sequence: number, seen: Record<string, {epoch?: string, serial: number}>}} Position */

const [credentialFile, positionFile] = process.argv.slice(2);
if (!credentialFile || !positionFile) {
  console.error("usage: node subscriber.js CREDENTIAL_FILE POSITION_FILE");
  process.exit(2);
}

const protoDir = join(import.meta.dirname, "../../proto");
const schema = new protobuf.Root();
schema.resolvePath = (/** @type {string} */ _, /** @type {string} */ file) => join(protoDir, file);
schema.loadSync("npuguard/v1/journal.proto");
const JournalRequest = schema.lookupType("npuguard.v1.JournalRequest");
const JournalResponse = schema.lookupType("npuguard.v1.JournalResponse");

/** @type {Credential} */
const credential = JSON.parse(readFileSync(credentialFile, "utf8"));
const prefix = `npuguard.v1.${credential.node.replaceAll(".", "_")}`;

/** @type {Position} */
const position = existsSync(positionFile)
  ? JSON.parse(readFileSync(positionFile, "utf8"))
  : { storeId: "", sequence: 0, seen: {} };

const nats = await connect({
  servers: credential.url,
  // The bus proves itself first, so that the password goes to nothing else that listens on its port.
  tls: { ca: credential.certificate, handshakeFirst: true },
  user: credential.user,
  pass: credential.password,
  inboxPrefix: credential.inbox_prefix,
  waitOnFirstConnect: true,
  maxReconnectAttempts: -1,
  reconnectTimeWait: 250,
});

/** @returns {Promise<Page>} */
async function nextPage() {
  const request = JournalRequest.encode({ after: position.sequence, filter: "reset.>" }).finish();
  const reply = await nats.request(`${prefix}.call.journal`, request, { timeout: 5000 });
  const error = reply.headers?.get("Npuguard-Error");
  if (error) throw new Error(decodeURIComponent(error));
  // As strings, since 64-bit numbers do not fit a JavaScript number.
  const page = JournalResponse.toObject(JournalResponse.decode(reply.data), { longs: String, enums: String });
  return /** @type {Page} */ (page);
}

/**
 * Reports whether a fact is new: a service that crashed may have published it a second time.
 * @param {Fact} fact
 */
function fresh(fact) {
  const serial = Number(fact.serial ?? 0);
  if (serial === 0) return true;
  const seen = position.seen[fact.source];
  if (seen && seen.epoch === fact.epoch && seen.serial >= serial) return false;
  position.seen[fact.source] = { epoch: fact.epoch, serial };
  return true;
}

/** Prints one page, and reports whether there may be more. */
async function readPage() {
  const page = await nextPage();
  const last = Number(page.last ?? 0);
  const moved = page.storeId !== position.storeId || last < position.sequence;
  if (position.storeId && (moved || Number(page.first ?? 0) > position.sequence + 1)) {
    console.error("part of the journal is gone unread");
  }
  if (moved) {
    position.sequence = page.storeId === position.storeId ? last : 0;
    position.storeId = page.storeId;
    if (position.sequence === 0) position.sequence = Math.max(Number(page.first ?? 0) - 1, 0);
    return true;
  }
  const entries = page.entries ?? [];
  for (const { fact } of entries) {
    if (fact && fresh(fact)) console.log(JSON.stringify(fact));
  }
  position.sequence = Number(entries.at(-1)?.sequence ?? last);
  writeFileSync(`${positionFile}.new`, JSON.stringify(position));
  renameSync(`${positionFile}.new`, positionFile);
  return entries.length > 0;
}

let rung = false;
let reading = false;

/** Reads to the end of the journal, and again if the bell rang meanwhile. */
async function ring() {
  rung = true;
  if (reading) return;
  reading = true;
  while (rung) {
    rung = false;
    try {
      if (await readPage()) rung = true;
    } catch (error) {
      console.error(`cannot read the journal: ${String(error)}`);
      rung = true;
      await sleep(1000);
    }
  }
  reading = false;
}

// A signal is handled between pages, so that nothing printed is printed again.
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(0));

nats.subscribe(`${prefix}.reset.>`, { callback: () => void ring() });
void ring();
for await (const status of nats.status()) {
  if (status.type === "reconnect") void ring();
}
console.error(`the connection was closed: ${String(await nats.closed())}`);
process.exit(1);
