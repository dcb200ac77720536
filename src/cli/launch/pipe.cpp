#include "cli/launch/pipe.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

namespace farside::cli {

void open_standard_streams() {
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; ++fd) {
    if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd) {
      base::throw_system_error("open /dev/null");
    }
  }
}

Pipe make_pipe() {
  std::array<int, 2> ends = {};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) base::throw_system_error("make a pipe");
  fcntl(ends[0], F_SETFL, O_NONBLOCK);
  return {base::Descriptor(ends[0]), base::Descriptor(ends[1])};
}

Pipe make_terminal_pipe() {
  constexpr int kFlags = O_RDWR | O_NOCTTY | O_CLOEXEC;
  base::Descriptor reader(posix_openpt(kFlags | O_NONBLOCK));
  if (!reader || unlockpt(reader.get()) != 0) return make_pipe();
  base::Descriptor writer(ioctl(reader.get(), TIOCGPTPEER, kFlags));
  termios mode = {};
  if (!writer || tcgetattr(writer.get(), &mode) != 0) return make_pipe();
  cfmakeraw(&mode);  // The user's terminal does the translating.
  tcsetattr(writer.get(), TCSANOW, &mode);
  winsize size = {};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0) ioctl(writer.get(), TIOCSWINSZ, &size);
  return {std::move(reader), std::move(writer)};
}

Flow read_some(const base::Descriptor& reader, std::string& text) {
  std::array<char, std::size_t{1} << 16> buffer;
  const ssize_t count = TEMP_FAILURE_RETRY(read(reader.get(), buffer.data(), buffer.size()));
  if (count <= 0) return count < 0 && errno == EAGAIN ? Flow::kIdle : Flow::kEnded;
  text.append(buffer.data(), static_cast<std::size_t>(count));
  return Flow::kData;
}

}  // namespace farside::cli
