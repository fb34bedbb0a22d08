// Keeps resources in tenant namespaces from reaching the operator's own host or a cloud's metadata service, which hands
// out credentials (server-side request forgery). In this file such an address is called local, and any other remote.
import { lookup, promises } from 'node:dns';
import { BlockList, isIP, type LookupFunction } from 'node:net';
import { invalid, type Fault } from '../../api/fault.js';

/** Unspecified, loopback and link-local addresses. Most clouds serve instance metadata at a link-local address. */
const LOCAL = new BlockList();
LOCAL.addSubnet('0.0.0.0', 8);
LOCAL.addSubnet('127.0.0.0', 8);
LOCAL.addSubnet('169.254.0.0', 16);
LOCAL.addSubnet('::', 127, 'ipv6');
LOCAL.addSubnet('fe80::', 10, 'ipv6');
// Metadata services outside those ranges: EC2, EKS Pod Identity, Google Cloud, Oracle Cloud, Alibaba Cloud, and Azure's
// host agent.
for (const address of ['fd00:ec2::254', 'fd00:ec2::23', 'fd20:ce::254', 'fd00:c1::a9fe:a9fe'])
  LOCAL.addAddress(address, 'ipv6');
for (const address of ['100.100.100.200', '168.63.129.16']) LOCAL.addAddress(address);

/** Returns a URL's host name, without the brackets around an IPv6 address. */
export function hostOf({ hostname }: URL): string {
  return hostname.replace(/^\[|\]$/g, '');
}

/**
 * Whether an IP address is local. An IPv4-mapped IPv6 address counts as its IPv4 address, and a host name as remote.
 */
export function isLocalAddress(address: string): boolean {
  const family = isIP(address);
  return family !== 0 && LOCAL.check(address.replace(/%.*/, ''), family === 6 ? 'ipv6' : 'ipv4');
}

/**
 * Throws if a URL's host is a local IP address. Node does no DNS lookup for one, so the lookup's check would miss it.
 */
export function assertNotLocalIp(url: string): void {
  const host = hostOf(new URL(url));
  if (isLocalAddress(host)) throw addressNotAllowed(host);
}

/** Resolves a host name, and throws if any of its addresses is local. Git and ssh are then pinned to the result. */
export async function resolveRemoteAddresses(hostname: string): Promise<string[]> {
  const addresses = (await promises.lookup(hostname, { all: true })).map(({ address }) => address);
  if (addresses.some(isLocalAddress)) throw addressNotAllowed(hostname);
  return addresses;
}

/**
 * A `lookup` option for sockets, which fails if any address of the name is local. It checks the very addresses that the
 * socket connects to, so a name cannot resolve to one address for the check and to another afterwards (DNS rebinding).
 */
export const remoteLookup: LookupFunction = (hostname, options, callback) => {
  lookup(hostname, { ...options, all: true }, (error, addresses) => {
    const first = error ? undefined : addresses[0];
    if (!first || addresses.some(({ address }) => isLocalAddress(address)))
      callback(error ?? addressNotAllowed(hostname), []);
    else if (options.all) callback(null, addresses);
    else callback(null, first.address, first.family);
  });
};

function addressNotAllowed(host: string): Fault {
  return invalid(
    'AddressNotAllowed',
    `${host} is a loopback or link-local address or a cloud's metadata service, which only resources in the operator's namespace may use.`,
  );
}
