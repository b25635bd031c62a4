//===- create.c - Prints the status of creating a context -----------------===//

#include "m.h"

#include <stdio.h>

int main(void) {
  m_context *context;
  puts(m_status_text(m_create(0, &context)));
  m_destroy(context);
  return 0;
}
