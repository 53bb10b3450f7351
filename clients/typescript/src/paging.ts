const PAGE_ITEMS = 100;

interface Page<T> {
  items: T[];
  next: string | null;
}

/** The items of every page, which is fetched when its first item is wanted. */
export async function* paged<T>(
  fetchPage: (page: { limit: number; cursor: string | null }) => Promise<Page<T>>,
): AsyncGenerator<T, void> {
  let cursor: string | null = null;
  do {
    const page: Page<T> = await fetchPage({ limit: PAGE_ITEMS, cursor });
    yield* page.items;
    cursor = page.next;
  } while (cursor);
}
