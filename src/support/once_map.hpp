// A map whose values are made once, on demand, and then stay where they are.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <unordered_map>

namespace rowjit {

// Making one value blocks only the threads that want the same one. If that throws, the next to ask
// tries again.
template <class Key, class Value, class Hash = std::hash<Key>>
class OnceMap {
 public:
  // `make` returns a std::unique_ptr<Value>.
  template <class Make>
  Value& get(const Key& key, Make make) {
    Slot& slot = slot_of(key);
    if (!slot.is_ready.load(std::memory_order_acquire)) {
      const std::lock_guard lock(slot.mutex);
      if (!slot.value) slot.value = make();
      slot.is_ready.store(true, std::memory_order_release);
    }
    return *slot.value;
  }

 private:
  struct Slot {
    std::atomic<bool> is_ready = false;
    std::mutex mutex;
    std::unique_ptr<Value> value;
  };

  Slot& slot_of(const Key& key) {
    {
      const std::shared_lock lock(mutex_);
      if (const auto found = slots_.find(key); found != slots_.end()) return found->second;
    }
    const std::lock_guard lock(mutex_);
    return slots_[key];
  }

  std::shared_mutex mutex_;
  std::unordered_map<Key, Slot, Hash> slots_;
};

}  // namespace rowjit
