import { lookup, promises } from 'node:dns';
import { BlockList, isIP, type LookupFunction } from 'node:net';
import { invalid, type Fault } from '../../api/fault.js';

/** The operator's own host, and the link on which clouds serve instance credentials. */
const LOCAL = new BlockList();
LOCAL.addSubnet('0.0.0.0', 8);
LOCAL.addSubnet('127.0.0.0', 8);
LOCAL.addSubnet('169.254.0.0', 16);
LOCAL.addSubnet('::', 127, 'ipv6');
LOCAL.addSubnet('fe80::', 10, 'ipv6');
// Off that link: EC2 and EKS Pod Identity, Google Cloud, Oracle Cloud, Alibaba Cloud, and Azure's host agent.
for (const address of ['fd00:ec2::254', 'fd00:ec2::23', 'fd20:ce::254', 'fd00:c1::a9fe:a9fe'])
  LOCAL.addAddress(address, 'ipv6');
for (const address of ['100.100.100.200', '168.63.129.16']) LOCAL.addAddress(address);

/** IPv4 addresses in IPv6 form count as what they map to. */
export function isLocalAddress(address: string): boolean {
  const family = isIP(address);
  return family !== 0 && LOCAL.check(address.replace(/%.*/, ''), family === 6 ? 'ipv6' : 'ipv4');
}

/** Refuses a URL whose host is a local address. Names are checked by `remoteLookup`, which literals bypass. */
export function assertRemoteLiteral(url: string): void {
  const host = new URL(url).hostname.replace(/^\[|\]$/g, '');
  if (isLocalAddress(host)) throw forbidden(host);
}

/** For a program that opens its own sockets and must be told where: the host's addresses, once they are checked. */
export async function remoteAddresses(hostname: string): Promise<string[]> {
  const addresses = (await promises.lookup(hostname, { all: true })).map(({ address }) => address);
  if (addresses.some(isLocalAddress)) throw forbidden(hostname);
  return addresses;
}

/** Checks the addresses that the socket will really use, so a name cannot resolve one way for the check only. */
export const remoteLookup: LookupFunction = (hostname, options, callback) => {
  lookup(hostname, { ...options, all: true }, (error, addresses) => {
    const first = error ? undefined : addresses[0];
    if (!first || addresses.some(({ address }) => isLocalAddress(address))) callback(error ?? forbidden(hostname), []);
    else if (options.all) callback(null, addresses);
    else callback(null, first.address, first.family);
  });
};

function forbidden(host: string): Fault {
  return invalid(
    'AddressNotAllowed',
    `${host} is a loopback or link-local address or a cloud's metadata service, which only resources in the operator's namespace may use.`,
  );
}
