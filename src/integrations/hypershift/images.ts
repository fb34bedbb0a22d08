/** Placeholders that each driver fills differently, and how the names of their variables end. */
const PER_DRIVER = {
  OPERATOR_IMAGE: 'DRIVER_OPERATOR_IMAGE',
  DRIVER_IMAGE: 'DRIVER_IMAGE',
  DRIVER_CONTROL_PLANE_IMAGE: 'DRIVER_CONTROL_PLANE_IMAGE',
};

export const isImageName = (name: string): boolean => name.endsWith('_IMAGE');

/**
 * The placeholders that the environment fills. It holds credentials too, so only images are let through. With a
 * prefix, a driver's own images never fall back on the plain names, which would be some other program's.
 */
export function imagesFrom(env: NodeJS.ProcessEnv, prefix: string | undefined): Record<string, string> {
  const images = new Map(Object.entries(env).filter(([name]) => isImageName(name)));
  if (prefix) for (const [name, suffix] of Object.entries(PER_DRIVER)) images.set(name, env[`${prefix}_${suffix}`]);
  return Object.fromEntries([...images].flatMap(([name, value]) => (value?.trim() ? [[name, value.trim()]] : [])));
}
