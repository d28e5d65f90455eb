export function ChannelLinks({ channels, currentChannel }: { channels: string[]; currentChannel: string }) {
  if (channels.every((channel) => channel === currentChannel)) return null;
  return (
    <nav class="channels" aria-label="Channels">
      {channels.map((channel) => (
        <a
          key={channel}
          href={`?${new URLSearchParams({ channel })}`}
          aria-current={channel === currentChannel && "page"}
        >
          {channel}
        </a>
      ))}
    </nav>
  );
}
